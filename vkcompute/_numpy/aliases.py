"""Other names for what exists: our functions and dtypes, and what NumPy does without arrays."""

import numpy as _np

from .. import _array as _xp
from .._array.scalar_types import scalar_type as _scalar_type
from .._base import dtypes as _dtypes
from .._tensor.tensor import Tensor as _Tensor
from . import mathematics as _mathematics
from . import stacking as _stacking

absolute = _xp.abs
amax = _xp.max
amin = _xp.min
arccos = _xp.acos
arccosh = _xp.acosh
arcsin = _xp.asin
arcsinh = _xp.asinh
arctan = _xp.atan
arctan2 = _xp.atan2
arctanh = _xp.atanh
around = _xp.round
asanyarray = _xp.asarray
bitwise_not = _xp.bitwise_invert
concatenate = _xp.concat
degrees = _mathematics.rad2deg
fix = _xp.trunc
invert = _xp.bitwise_invert
left_shift = _xp.bitwise_left_shift
mod = _xp.remainder
ndarray = _Tensor
power = _xp.pow
radians = _mathematics.deg2rad
right_shift = _xp.bitwise_right_shift
row_stack = _stacking.vstack
true_divide = _xp.divide

bool_ = _scalar_type(_dtypes.bool_)
byte = _scalar_type(_dtypes.int8)
short = _scalar_type(_dtypes.int16)
intc = _scalar_type(_dtypes.int32)
int_ = intp = longlong = _scalar_type(_dtypes.int64)
ubyte = _scalar_type(_dtypes.uint8)
ushort = _scalar_type(_dtypes.uint16)
uintc = _scalar_type(_dtypes.uint32)
uint = uintp = ulonglong = _scalar_type(_dtypes.uint64)
half = _scalar_type(_dtypes.float16)
single = _scalar_type(_dtypes.float32)
double = _scalar_type(_dtypes.float64)
csingle = _scalar_type(_dtypes.complex64)
cdouble = _scalar_type(_dtypes.complex128)

# These are about dtypes, shapes, Python's numbers or printing, so NumPy's own serve.
base_repr = _np.base_repr
binary_repr = _np.binary_repr
broadcast_shapes = _np.broadcast_shapes
complexfloating = _np.complexfloating
dtype = _np.dtype
errstate = _np.errstate
euler_gamma = _np.euler_gamma
floating = _np.floating
format_float_positional = _np.format_float_positional
format_float_scientific = _np.format_float_scientific
generic = _np.generic
get_printoptions = _np.get_printoptions
geterr = _np.geterr
index_exp = _np.index_exp
inexact = _np.inexact
integer = _np.integer
issubdtype = _np.issubdtype
iterable = _np.iterable
ndindex = _np.ndindex
number = _np.number
printoptions = _np.printoptions
s_ = _np.s_
set_printoptions = _np.set_printoptions
seterr = _np.seterr
signedinteger = _np.signedinteger
unsignedinteger = _np.unsignedinteger
