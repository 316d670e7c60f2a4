"""`Tensor`'s operators, and the methods that need a device.

This is the one module that reaches up. The methods are other spellings of functions from the layers
above, which they find through the package when they are called.
"""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

import vkcompute as vc

from .._base.dtypes import is_complex, is_numpy_number
from .._device.device import DeviceLike
from .._device.transfers import is_guarded
from .dlpack import DLPACK_CPU, exported

if TYPE_CHECKING:
    from .tensor import Tensor

_Operator = Callable[[Any, Any], "Tensor"]
_DLPACK_VULKAN = 7
_API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")
_FUNCTIONS = vars(vc)


def _unary(name: str) -> Callable[[Any], Tensor]:
    def method(self: Any, /) -> Any:
        return _FUNCTIONS[name](self)

    return method


def _binary(name: str) -> _Operator:
    def method(self: Any, other: Any, /) -> Any:
        return _FUNCTIONS[name](self, other) if _is_operand(other) else NotImplemented

    return method


def _all_forms(name: str) -> tuple[_Operator, _Operator, _Operator]:
    """The methods behind `x + y`, `y + x` and `x += y`."""

    def reflected(self: Any, other: Any, /) -> Any:
        return _FUNCTIONS[name](other, self) if _is_operand(other) else NotImplemented

    def in_place(self: Any, other: Any, /) -> Any:
        if not _is_operand(other):
            return NotImplemented
        vc._array.assignment.update(_FUNCTIONS[name], self, other)
        if self._origin is not None:
            references = sys.getrefcount(self)
            vc._array.picks.after_operator(self, references)
        return self

    return _binary(name), reflected, in_place


def _reduction(name: str) -> Callable[..., Tensor]:
    def method(self: Any, /, axis: Any = None, *more: Any, **options: Any) -> Any:
        if options:  # `numpy.max(tensor)` and its kin call the method, with `out=None`
            options = {key: value for key, value in options.items() if value is not None}
        return _FUNCTIONS[name](self, axis, *more, **options)

    return _named(name, method)


def _method(name: str, function: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """By default the function of that name.

    `numpy.clip(tensor, ...)` and its kin use a method where they find one. They still give arrays.
    """

    def method(self: Any, /, *args: Any, **options: Any) -> Any:
        if _is_called_by_numpy():
            return getattr(np.asarray(self), name)(*args, **options)
        return (function or getattr(vc, name))(self, *args, **options)

    return _named(name, method)


def _named(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    method.__name__, method.__qualname__ = name, f"Tensor.{name}"
    method.__doc__ = f"`vc.{name}` of the tensor."
    return method


def _is_called_by_numpy() -> bool:
    """Whether the method that asks is."""
    return str(sys._getframe(2).f_globals.get("__name__")).startswith("numpy.")


def _transpose(x: Tensor, *axes: Any) -> Tensor:
    is_one_argument = len(axes) == 1 and not isinstance(axes[0], int)
    return vc.transpose(x, axes[0] if is_one_argument else axes or None)


def _numpy_module(name: str) -> Any:
    return importlib.import_module(f"vkcompute._numpy.{name}")


def call_ufunc_method(method: str, ufunc: Callable[..., Tensor], *args: Any, **options: Any) -> Any:
    """`add.at` and its kin, which are made of functions from far above `add`."""
    return getattr(_numpy_module("ufunc_methods"), method)(ufunc, *args, **options)


@functools.cache
def _counterpart(ufunc: np.ufunc, method: str) -> Callable[..., Any] | None:
    function = getattr(vc, ufunc.__name__, None) if ufunc in _numpy_ufuncs() else None
    return function if method == "__call__" else getattr(function, method, None)


def _numpy_ufuncs() -> set[np.ufunc]:
    return {x for x in vars(np).values() if isinstance(x, np.ufunc)}


class ArrayMethods:
    __slots__ = ()

    __add__, __radd__, __iadd__ = _all_forms("add")
    __sub__, __rsub__, __isub__ = _all_forms("subtract")
    __mul__, __rmul__, __imul__ = _all_forms("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _all_forms("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _all_forms("floor_divide")
    __mod__, __rmod__, __imod__ = _all_forms("remainder")
    __pow__, __rpow__, __ipow__ = _all_forms("pow")
    __matmul__, __rmatmul__, __imatmul__ = _all_forms("matmul")
    __and__, __rand__, __iand__ = _all_forms("bitwise_and")
    __or__, __ror__, __ior__ = _all_forms("bitwise_or")
    __xor__, __rxor__, __ixor__ = _all_forms("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _all_forms("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _all_forms("bitwise_right_shift")

    __eq__ = _binary("equal")  # type: ignore[assignment]
    __ne__ = _binary("not_equal")  # type: ignore[assignment]
    __lt__ = _binary("less")
    __le__ = _binary("less_equal")
    __gt__ = _binary("greater")
    __ge__ = _binary("greater_equal")

    __abs__ = _unary("abs")
    __invert__ = _unary("bitwise_invert")
    __neg__ = _unary("negative")
    __pos__ = _unary("positive")

    all = _reduction("all")
    any = _reduction("any")
    argmax = _reduction("argmax")
    argmin = _reduction("argmin")
    max = _reduction("max")
    mean = _reduction("mean")
    min = _reduction("min")
    prod = _reduction("prod")
    std = _reduction("std")
    sum = _reduction("sum")
    var = _reduction("var")

    argpartition = _method("argpartition")
    argsort = _method("argsort")
    choose = _method("choose")
    clip = _method("clip")
    cumprod = _method("cumprod")
    cumsum = _method("cumsum")
    diagonal = _method("diagonal")
    dot = _method("dot")
    nonzero = _method("nonzero")
    ravel = _method("ravel")
    repeat = _method("repeat")
    round = _method("round")
    searchsorted = _method("searchsorted")
    squeeze = _method("squeeze")
    swapaxes = _method("swapaxes")
    take = _method("take")
    trace = _method("trace")
    compress = _method("compress", lambda x, mask, *args, **kw: vc.compress(mask, x, *args, **kw))
    transpose = _method("transpose", _transpose)

    def __hash__(self: Any) -> int:
        """A 0-d tensor stands in for NumPy's scalars, as in `counts[labels[0]] += 1`."""
        if self.ndim:
            raise TypeError(f"a tensor of shape {self.shape} is unhashable: only a 0-d one is not")
        return hash(self.item())

    def __divmod__(self: Any, other: Any, /) -> tuple[Tensor, Tensor]:
        return self // other, self % other

    def __rdivmod__(self: Any, other: Any, /) -> tuple[Tensor, Tensor]:
        return other // self, other % self

    def __getitem__(self: Any, key: Any, /) -> Tensor:
        return vc._array.indexing.get_item(self, key)

    def __setitem__(self: Any, key: Any, value: Any, /) -> None:
        vc._array.assignment.set_item(self, key, value)
        if self._origin is not None:
            references = sys.getrefcount(self)
            vc._array.picks.after_item_assignment(self, references)

    def __len__(self: Any) -> int:
        if not self.shape:
            raise TypeError("a 0-d tensor has no length, and cannot be iterated over")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return _is_operand(value) and bool(vc.any(self == value))

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in _API_VERSIONS:
            raise ValueError(
                f"array API version {api_version!r} is not one of {', '.join(_API_VERSIONS)}"
            )
        return vc

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """Keeps `array + tensor` and `numpy.exp(tensor)` on the device."""
        function = _counterpart(ufunc, method)
        written = inputs[:1] if method == "at" else options.get("out", ())
        if function is None or (written and not all(isinstance(x, ArrayMethods) for x in written)):
            raise TypeError(
                f"this use of numpy.{ufunc.__name__} cannot run on a device. Only ufuncs that "
                "vkcompute also has can, and they write to no array, as `array += tensor` would: "
                "call `numpy()` on the tensor first"
            )
        if "out" in options:
            (options["out"],) = options["out"]
        # NumPy turns the scalar of `scalar < tensor` into a 0-d array.
        return function(*(x[()] if type(x) is np.ndarray else x for x in inputs), **options)

    @property
    def T(self: Any) -> Tensor:
        """A view with the axes in reverse order."""
        return vc.permute_dims(self, range(self.ndim)[::-1])

    @property
    def mT(self: Any) -> Tensor:
        """A view with the last two axes swapped."""
        return vc.matrix_transpose(self)

    @property
    def real(self: Any) -> Tensor:
        """`vc.real` of the tensor."""
        return vc.real(self)

    @real.setter
    def real(self: Any, values: Any) -> None:
        self.real[...] = values

    @property
    def imag(self: Any) -> Tensor:
        """`vc.imag` of the tensor. That of a real one is read-only."""
        if is_complex(self.dtype):
            return vc.imag(self)
        return vc.broadcast_to(vc.zeros((), self.dtype, device=self.device), self.shape)

    @imag.setter
    def imag(self: Any, values: Any) -> None:
        if not is_complex(self.dtype):
            raise TypeError(f"a tensor of {self.dtype} has no imaginary part to set")
        self.imag[...] = values

    def conj(self: Any) -> Tensor:
        """`vc.conj` of a complex tensor. A real one is its own."""
        return vc.conj(self) if is_complex(self.dtype) else self

    conjugate = conj

    def astype(self: Any, dtype: DTypeLike, *, copy: bool = True) -> Tensor:
        """`vc.astype` of the tensor."""
        return vc.astype(self, dtype, copy=copy)

    def reshape(self: Any, *shape: Any, order: str | None = None, copy: bool | None = None) -> Any:
        """`vc.reshape` of the tensor. The sizes may be separate arguments."""
        if order and _is_called_by_numpy():
            return np.asarray(self).reshape(*shape, order=order, copy=copy)  # type: ignore[call-overload]
        return vc.reshape(self, shape[0] if len(shape) == 1 else shape, order or "C", copy=copy)

    def flatten(self: Any, order: str = "C") -> Tensor:
        """A copy with one axis."""
        return vc.reshape(self, -1, order, copy=True)

    @property
    def flat(self: Any) -> Any:
        """The elements in row-major order, to be iterated over, indexed or assigned to."""
        return _numpy_module("placing").Flat(self)

    @flat.setter
    def flat(self: Any, values: Any) -> None:
        self.flat[:] = values

    def view(self: Any, dtype: DTypeLike | None = None) -> Tensor:
        """A view of the same bytes, as elements of this dtype or another."""
        return _numpy_module("bits").viewed(self, dtype)  # type: ignore[no-any-return]

    def fill(self: Any, value: Any) -> None:
        """Set every element to one value."""
        self[...] = value

    def put(self: Any, indices: Any, values: Any, mode: str = "raise") -> None:
        """`vc.put` into the tensor."""
        vc.put(self, indices, values, mode)

    def sort(self: Any, axis: int = -1, kind: str | None = None, *, stable: bool = True) -> None:
        """Sort the tensor in place."""
        self[...] = vc.sort(self, axis, kind)

    def partition(self: Any, kth: Any, axis: int = -1) -> None:
        """Partition the tensor in place."""
        self[...] = vc.partition(self, kth, axis)

    def tobytes(self: Any) -> bytes:
        """The elements' bytes, in row-major order."""
        return self.numpy().tobytes()  # type: ignore[no-any-return]

    def copy(self: Any, order: str = "C") -> Tensor:
        """A copy on the same device, by default row-major."""
        return vc.asarray(self, copy=True) if order == "C" else vc.array(self, order=order)

    def __copy__(self) -> Tensor:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.copy()

    def numpy(self: Any) -> NDArray[Any]:
        """A copy on the host. Waits for the work that it depends on."""
        return vc._array.download.download([self])[0]

    def __array__(
        self: Any, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a tensor on a device cannot become a NumPy array without a copy")
        if is_guarded.get():
            raise _numpy_module("lookup").hidden_download(self)
        return np.asarray(self.numpy(), dtype)

    def __repr__(self: Any) -> str:
        return vc._array.printing.describe(self)

    def __str__(self: Any) -> str:
        return vc._array.printing.values_text(self)

    def __reduce_ex__(self: Any, protocol: SupportsIndex) -> tuple[Any, ...]:
        return vc._pickling.reduce_tensor(self, int(protocol))

    def to_device(self: Any, device: DeviceLike, /, stream: None = None) -> Tensor:
        """A copy on another device, or the tensor itself if it is there already."""
        _refuse_stream(stream)
        return vc.asarray(self, device=device)

    def __dlpack_device__(self: Any) -> tuple[int, int]:
        vc._tracing.graph.check_readable(self)
        return _DLPACK_VULKAN, self.device.info.index

    def __dlpack__(
        self: Any,
        /,
        *,
        stream: None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        _refuse_stream(stream)
        if dl_device != (DLPACK_CPU, 0) or copy is False:
            raise BufferError(
                "a tensor is exported only as a copy on the host, which this caller did not ask "
                "for (PyTorch never does): use torch.from_numpy(x.numpy()), or "
                "numpy.from_dlpack(x, device='cpu'), or for any dtype, bfloat16 too, "
                "torch.from_dlpack(x.__dlpack__(dl_device=(1, 0)))"
            )
        return exported(self.numpy(), max_version)


def _refuse_stream(stream: object) -> None:
    if stream is not None:
        raise ValueError(f"a device has no streams: got stream={stream!r}")


_OPERANDS = (ArrayMethods, float, int, complex, np.ndarray, list, tuple, range)


def _is_operand(value: object) -> bool:
    return isinstance(value, _OPERANDS) or is_numpy_number(value)
