"""The array API's inspection object and constants."""

from math import e, inf, nan, pi
from typing import Any

from .._base.dtypes import DTYPES, DType, complex64, float16, float32, int64
from .._base.layout import MAX_RANK
from .._device.device import Device, DeviceLike, default_device, devices
from .dtype_functions import Kind, isdtype

__all__ = ["__array_namespace_info__", "e", "inf", "nan", "newaxis", "pi"]

newaxis = None


class NamespaceInfo:
    """What the namespace can do. Every device has the same dtypes."""

    def capabilities(self) -> dict[str, Any]:
        """The standard's optional behaviours. Shapes that depend on data are eager-only."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> Device:
        """The device that `device=None` stands for."""
        return default_device()

    def default_dtypes(self, *, device: DeviceLike | None = None) -> dict[str, DType]:
        """The default dtype of each kind."""
        return {
            "real floating": float32,
            "complex floating": complex64,
            "integral": int64,
            "indexing": int64,
        }

    def devices(self) -> list[Device]:
        """Every device, opened."""
        default = default_device()
        return [default if info == default.info else Device(info) for info in devices()]

    def dtypes(
        self, *, device: DeviceLike | None = None, kind: Kind | None = None
    ) -> dict[str, DType]:
        """The standard's dtypes that a tensor can have, by name. It has no 16-bit floats."""
        return {
            dtype.name: dtype
            for dtype in (*DTYPES, complex64)
            if dtype != float16 and (kind is None or isdtype(dtype, kind))
        }


def __array_namespace_info__() -> NamespaceInfo:
    """The array API's inspection object. It lists no float64 and no complex128."""
    return NamespaceInfo()
