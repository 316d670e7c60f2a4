"""Files, buffers and text. NumPy reads and writes them, and the values pass through the host."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.lib.npyio import NpzFile

from .. import _array as xp
from .._base.dtypes import is_bfloat16
from .._device.device import Device, default_device
from .._tensor.tensor import Tensor
from .._tracing.trees import map_leaves

__all__ = [
    "array2string",
    "array_repr",
    "array_str",
    "frombuffer",
    "fromfile",
    "fromiter",
    "fromstring",
    "genfromtxt",
    "load",
    "loadtxt",
    "save",
    "savetxt",
    "savez",
    "savez_compressed",
]


class Archive(Mapping[str, Any]):
    """An `.npz` file. Each array goes to the device when it is looked up."""

    def __init__(self, arrays: NpzFile[Any], device: Device) -> None:
        self._arrays, self._device = arrays, device
        self.files = arrays.files

    def __getitem__(self, name: str) -> Any:
        return _uploaded(self._arrays[name], self._device)

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def close(self) -> None:
        self._arrays.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _uploaded(read: Any, device: Device) -> Any:
    """Text, records and objects have no dtype on a device, so they stay as NumPy read them."""
    if isinstance(read, NpzFile):
        return Archive(read, device)
    is_numeric = isinstance(read, np.ndarray) and read.dtype.kind in "biufc"
    return xp.asarray(read, device=device) if is_numeric else read


def _downloaded(value: Any) -> Any:
    return value.numpy() if isinstance(value, Tensor) else value


def _storable(value: Any) -> Any:
    if isinstance(value, Tensor) and is_bfloat16(value.dtype):
        raise TypeError(
            "NumPy's files have no bfloat16: convert the tensor to float32, or pickle it"
        )
    return _downloaded(value)


def _like(original: Callable[..., Any], function: Callable[..., Any], summary: str) -> Any:
    function.__name__ = function.__qualname__ = original.__name__
    function.__doc__ = f"`numpy.{original.__name__}`, {summary}."
    return function


def _reading(read: Callable[..., Any]) -> Callable[..., Any]:
    def function(*args: Any, **options: Any) -> Any:
        return _uploaded(read(*args, **options), default_device())

    return _like(read, function, "onto the default device")  # type: ignore[no-any-return]


def _writing(write: Callable[..., Any], fetch: Callable[[Any], Any]) -> Callable[..., Any]:
    def function(*args: Any, **options: Any) -> Any:
        args, options = map_leaves(fetch, (args, options))
        return write(*args, **options)

    return _like(write, function, "for tensors")  # type: ignore[no-any-return]


frombuffer = _reading(np.frombuffer)
fromfile = _reading(np.fromfile)
fromiter = _reading(np.fromiter)
fromstring = _reading(np.fromstring)
genfromtxt = _reading(np.genfromtxt)
load = _reading(np.load)
loadtxt = _reading(np.loadtxt)

array2string = _writing(np.array2string, _downloaded)
array_repr = _writing(np.array_repr, _downloaded)
array_str = _writing(np.array_str, _downloaded)
save = _writing(np.save, _storable)
savetxt = _writing(np.savetxt, _storable)
savez = _writing(np.savez, _storable)
savez_compressed = _writing(np.savez_compressed, _storable)
