"""Reading a model and its tensors, with a clear error for each way in which a file goes wrong."""

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from numpy.typing import NDArray

from .._base.errors import OutOfMemoryError, ValidationError
from .._device.device import Device

ModelSource = str | os.PathLike[str] | bytes | bytearray | memoryview | onnx.ModelProto

_LFS_POINTER = b"version https://git-lfs"
_LARGEST_MODEL_BYTES = (1 << 31) - 1  # of any protocol buffer


def read_model(source: ModelSource) -> tuple[onnx.ModelProto, Path | None]:
    """The model without its external data, and its path if it has one."""
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    label = repr(str(path)) if path else "the model"
    if isinstance(source, onnx.ModelProto):
        model = source
    elif path or isinstance(source, bytes | bytearray | memoryview):
        if path and path.stat().st_size > _LARGEST_MODEL_BYTES:
            raise ValidationError(
                f"{label} is not an ONNX model: those are under 2 GiB, with larger weights stored "
                "as external data"
            )
        data = path.read_bytes() if path else bytes(source)  # type: ignore[arg-type]
        _refuse_pointer(data, label)
        try:
            model = onnx.ModelProto.FromString(data)
        except DecodeError:
            raise ValidationError(f"{label} is truncated, or is not an ONNX model") from None
    else:
        raise TypeError(f"a model is a path, bytes or a ModelProto: got {type(source).__name__}")
    if not (model.graph.output and model.opset_import):
        raise ValidationError(
            f"{label} is truncated, or is not an ONNX model: it has no outputs or no opset"
        )
    return model, path


def _refuse_pointer(head: bytes, label: str) -> None:
    if head.startswith(_LFS_POINTER):
        raise ValidationError(
            f"{label} is a Git LFS pointer, not the file itself: fetch it with `git lfs pull`"
        )


def check_fits(label: str, shape: Iterable[int], itemsize: int, device: Device) -> None:
    shape = tuple(shape)
    size = math.prod(shape) * itemsize
    limit = min(device.info.limits.allocation_bytes, device.info.memory_bytes)
    if size > limit:
        raise OutOfMemoryError(
            f"{label} has shape {shape} and takes {size:,} bytes, but the largest allocation on "
            f"{device.info.name} is {limit:,} bytes"
        )


class TensorReader:
    """Turns a model's tensors into arrays, whether they are in its file or beside it."""

    def __init__(self, model_path: Path | None, device: Device) -> None:
        self._model_path = model_path
        self._device = device

    def read(self, tensor: onnx.TensorProto) -> NDArray[Any]:
        label = f"tensor {tensor.name!r}"
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
        if min(tensor.dims, default=0) < 0:
            raise ValidationError(f"{label} has a negative size: {list(tensor.dims)}")
        check_fits(label, tensor.dims, dtype.itemsize, self._device)
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            return self._read_external(tensor, dtype.newbyteorder("<"), label)
        try:
            return onnx.numpy_helper.to_array(tensor)
        except ValueError:
            raise ValidationError(
                f"the data of {label} does not match its shape {list(tensor.dims)}"
            ) from None

    def _read_external(
        self, tensor: onnx.TensorProto, dtype: np.dtype[Any], label: str
    ) -> NDArray[Any]:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        path = self._locate(entries.get("location", ""), label)
        count = math.prod(tensor.dims)
        size = count * dtype.itemsize
        offset, length = entries.get("offset", "0"), entries.get("length", str(size))
        if not (offset.isdecimal() and length.isdecimal() and int(length) == size):
            raise ValidationError(
                f"{label} takes {size} bytes, but its external data has offset {offset!r} and "
                f"length {length!r}"
            )
        with path.open("rb") as file:
            _refuse_pointer(file.read(len(_LFS_POINTER)), repr(str(path)))
            if int(offset) + size > path.stat().st_size:
                raise ValidationError(
                    f"{str(path)!r} is truncated: {label} ends at byte {int(offset) + size:,} of "
                    f"{path.stat().st_size:,}"
                )
            file.seek(int(offset))
            return np.fromfile(file, dtype, count).reshape(tuple(tensor.dims))

    def _locate(self, location: str, label: str) -> Path:
        if self._model_path is None:
            raise ValidationError(
                f"{label} is stored in {location!r}: pass the model's path, so that it can be found"
            )
        folder = self._model_path.parent
        # In a model hub's cache, the model and its data are both links into one other folder.
        allowed = (folder.resolve(), self._model_path.resolve().parent)
        path = folder / location
        if not any(path.resolve().is_relative_to(place) for place in allowed):
            raise ValidationError(
                f"{label} is stored in {location!r}, which is outside the model's folder"
            )
        if not path.is_file():
            raise FileNotFoundError(
                f"{label} is stored in {str(path)!r}, which is missing: keep it beside the model"
            )
        return path
