"""Products and diagonals, with the arguments that the array API standard gives them."""

import functools
import operator
from collections.abc import Sequence

from numpy.linalg import LinAlgError
from numpy.typing import DTypeLike

from .. import _array as gpu
from .._array import diagonals
from .._array.promotion import as_tensor, promote
from .._base.sizes import pinned
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._elimination import inv
from ._stacks import check_matrices, identities


def diagonal(x: Tensor, /, *, offset: int = 0) -> Tensor:
    """A view of one diagonal of each matrix. Those above the main one have positive offsets."""
    return diagonals.diagonal(x, offset, -2, -1)


@traced
def trace(x: Tensor, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Tensor:
    """The sum of one diagonal of each matrix."""
    return gpu.sum(diagonal(x, offset=offset), axis=-1, dtype=dtype)


@traced
def outer(x1: Tensor, x2: Tensor, /) -> Tensor:
    """The matrix of each element of one vector times each of another."""
    a, b = promote(x1, x2)
    if a.ndim != 1 or b.ndim != 1:
        raise ValueError(f"outer takes two vectors: x1 is {a.shape}, x2 is {b.shape}")
    return a[:, None] * b


@traced
def cross(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """The cross products of vectors of 3 elements along an axis. The other axes broadcast."""
    a, b = (gpu.moveaxis(x, axis, -1) for x in promote(x1, x2))
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise ValueError(f"cross takes vectors of 3 elements: got {a.shape[-1]} and {b.shape[-1]}")
    (a1, a2), (b1, b2) = ([gpu.roll(x, -shift, axis=-1) for shift in (1, 2)] for x in (a, b))
    return gpu.moveaxis(a1 * b2 - a2 * b1, -1, axis)


def matrix_power(a: Tensor, n: int) -> Tensor:
    """Each matrix to a whole power, by repeated squaring. A negative one inverts it first."""
    try:
        exponent = operator.index(n)
    except TypeError:
        raise TypeError(f"matrix_power: the exponent must be an integer: got {n!r}") from None
    return _matrix_power(inv(a) if exponent < 0 else a, abs(exponent))


@traced
def _matrix_power(a: Tensor, exponent: int) -> Tensor:
    a, exponent = as_tensor(a), pinned(exponent)
    check_matrices("matrix_power", a, square=True)
    if exponent == 0:
        return record.copy(identities(a.shape, a.dtype))
    power = record.copy(a)
    for bit in f"{exponent:b}"[1:]:
        power = power @ power
        if bit == "1":
            power = power @ a
    return power


@traced
def multi_dot(arrays: Sequence[Tensor]) -> Tensor:
    """The product of matrices, in the order that takes least work. The ends may be vectors."""
    if len(arrays) < 2:
        raise ValueError(f"multi_dot needs at least two tensors: got {len(arrays)}")
    factors = promote(*arrays)
    ranks = [x.ndim for x in factors]
    if not {*ranks} <= {1, 2} or 1 in ranks[1:-1]:
        raise LinAlgError(f"multi_dot takes matrices, and vectors at the ends: got ranks {ranks}")
    sizes = [pinned(x.shape[0]) for x in factors]
    sizes[0] = sizes[0] if ranks[0] == 2 else 1
    sizes.append(pinned(factors[-1].shape[1]) if ranks[-1] == 2 else 1)

    @functools.cache
    def cheapest(start: int, stop: int) -> tuple[int, int]:
        """The multiplications that those factors take, and where their last product splits them."""
        ends = sizes[start] * sizes[stop]
        choices = [
            (cheapest(start, split)[0] + cheapest(split, stop)[0] + ends * sizes[split], split)
            for split in range(start + 1, stop)
        ]
        return min(choices, default=(0, start))

    def product(start: int, stop: int) -> Tensor:
        split = cheapest(start, stop)[1]
        return factors[start] if split == start else product(start, split) @ product(split, stop)

    return product(0, len(factors))
