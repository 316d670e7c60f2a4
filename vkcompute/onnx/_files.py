"""Reading a model and its tensors, with a clear error for each way in which a file goes wrong."""

import io
import math
import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from numpy.typing import NDArray

from .._base.errors import OutOfMemoryError, ValidationError
from .._base.integers import ceil_divide
from .._device.device import Device
from ._deferred import LARGEST_KEPT_BYTES, Deferred
from ._errors import InvalidProtobuf
from ._mapping import MappedFile, ScratchFile
from ._outline import EMBEDDED, ENCODED, read_outline

ModelSource = str | os.PathLike[str] | bytes | bytearray | memoryview | onnx.ModelProto
_View = Callable[[], memoryview]
_Make = Callable[[], NDArray[Any]]

NIBBLE_TYPES = (onnx.TensorProto.INT4, onnx.TensorProto.UINT4)
"""A file has two of these in a byte, and an array one."""

_LFS_POINTER = b"version https://git-lfs"
_LARGEST_MODEL_BYTES = (1 << 31) - 1  # of any protocol buffer
_MOST_OPEN_FILES = 32  # some exporters write one for each tensor


def check_fits(label: str, shape: Iterable[int], itemsize: int, device: Device) -> None:
    shape = tuple(shape)
    size = math.prod(shape) * itemsize
    limit = min(device.info.limits.allocation_bytes, device.info.memory_bytes)
    if size > limit:
        raise OutOfMemoryError(
            f"{label} has shape {shape} and takes {size:,} bytes, but the largest allocation on "
            f"{device.info.name} is {limit:,} bytes"
        )


class ModelReader:
    """Gives a model's protocol buffer, and its tensors, whether they are in it or beside it."""

    def __init__(self, source: ModelSource, device: Device) -> None:
        self._device = device
        self._path = Path(source) if isinstance(source, str | os.PathLike) else None
        self._files: dict[Path, MappedFile] = {}
        self._scratch: ScratchFile | None = None
        self._contents: MappedFile | bytes | None = None
        label = repr(str(self._path)) if self._path else "the model"
        self.model = source if isinstance(source, onnx.ModelProto) else self._parse(source, label)
        if not (self.model.graph.output and self.model.opset_import):
            raise InvalidProtobuf(
                f"{label} is truncated, or is not an ONNX model: it has no outputs or no opset"
            )

    @property
    def data_paths(self) -> list[Path]:
        """The files of the external data that has been read."""
        return list(self._files)

    def read(self, tensor: onnx.TensorProto, lasting: bool) -> NDArray[Any] | Deferred:
        """If `lasting`, the result does not hold on to a model that was given in memory."""
        label = f"tensor {tensor.name!r}"
        dtype, shape = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type), tuple(tensor.dims)
        if min(shape, default=0) < 0:
            raise ValidationError(f"{label} has a negative size: {list(shape)}")
        check_fits(label, shape, dtype.itemsize, self._device)
        size = math.prod(shape) * dtype.itemsize
        make: _Make = partial(_decoded, tensor)
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            entries = {entry.key: entry.value for entry in tensor.external_data}
            in_nibbles = tensor.data_type in NIBBLE_TYPES
            view = self._view(entries, ceil_divide(size, 2) if in_nibbles else size, label)
            make = (
                partial(_parsed, view)
                if ENCODED in entries
                else partial(_from_nibbles if in_nibbles else _plain, view, dtype, shape)
            )
        if size <= LARGEST_KEPT_BYTES:
            return np.array(make())
        is_in_file = isinstance(self._contents, MappedFile) and bool(tensor.external_data)
        if lasting and not is_in_file:
            try:
                scratch = self._scratch = self._scratch or ScratchFile()
                view = partial(scratch.view, scratch.append(make()), size)
            except OSError:  # there is no room for temporary files
                return np.array(make())
            make = partial(_plain, view, dtype, shape)
        return Deferred(shape, dtype, make, source=object())

    def _parse(self, source: object, label: str) -> onnx.ModelProto:
        file: BinaryIO | None
        if self._path and self._path.is_file():
            self._contents = MappedFile(self._path)
            file, size = self._contents.held, self._contents.size
        elif self._path or isinstance(source, bytes | bytearray | memoryview):
            self._contents = self._path.read_bytes() if self._path else bytes(source)  # type: ignore[call-overload]
            file, size = io.BytesIO(self._contents), len(self._contents)
        else:
            raise TypeError(
                f"a model is a path, bytes or a ModelProto: got {type(source).__name__}"
            )
        assert file is not None
        if size > _LARGEST_MODEL_BYTES:
            raise InvalidProtobuf(
                f"{label} is not an ONNX model: those are under 2 GiB, with larger weights stored "
                "as external data"
            )
        _refuse_pointer(file.read(len(_LFS_POINTER)), label)
        try:
            return read_outline(file, size)
        except DecodeError:
            raise InvalidProtobuf(f"{label} is truncated, or is not an ONNX model") from None

    def _view(self, entries: dict[str, str], size: int, label: str) -> _View:
        location, offset = entries.get("location", ""), entries.get("offset", "0")
        length = entries.get("length", str(size))
        file = self._contents if location == EMBEDDED else None
        if file is None:
            file = self._data_file(location, label)
        if not (offset.isdecimal() and length.isdecimal()):
            raise ValidationError(f"{label} has data at offset {offset!r}, of length {length!r}")
        start, stop = int(offset), int(offset) + int(length)
        if stop - start != size and ENCODED not in entries:
            raise ValidationError(
                f"the data of {label} does not match its shape: it has {length} bytes, not {size}"
            )
        if isinstance(file, bytes):
            return lambda: memoryview(file)[start:stop]
        if stop > file.size:
            raise ValidationError(
                f"{str(file.path)!r} is truncated: {label} ends at byte {stop:,} of {file.size:,}"
            )
        return partial(file.view, start, stop - start)

    def _data_file(self, location: str, label: str) -> MappedFile:
        if self._path is None:
            raise ValidationError(
                f"{label} is stored in {location!r}: pass the model's path, so that it can be found"
            )
        path = self._path.parent / location
        if path in self._files:
            return self._files[path]
        # In a model hub's cache, the model and its data are both links into one other folder.
        allowed = (self._path.parent.resolve(), self._path.resolve().parent)
        if not any(path.resolve().is_relative_to(place) for place in allowed):
            raise ValidationError(
                f"{label} is stored in {location!r}, which is outside the model's folder"
            )
        if not path.is_file():
            raise FileNotFoundError(
                f"{label} is stored in {str(path)!r}, which is missing: keep it beside the model"
            )
        file = self._files[path] = MappedFile(path, hold=len(self._files) < _MOST_OPEN_FILES)
        _refuse_pointer(bytes(file.view(0, min(len(_LFS_POINTER), file.size))), repr(str(path)))
        return file


def _refuse_pointer(head: bytes, label: str) -> None:
    if head.startswith(_LFS_POINTER):
        raise InvalidProtobuf(
            f"{label} is a Git LFS pointer, not the file itself: fetch it with `git lfs pull`"
        )


def _plain(view: _View, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    return np.frombuffer(view(), dtype.newbyteorder("<")).reshape(shape)


def _from_nibbles(view: _View, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    pairs = np.frombuffer(view(), np.uint8)
    nibbles = np.stack([pairs & 0xF, pairs >> 4], axis=-1)
    return nibbles.reshape(-1)[: math.prod(shape)].view(dtype).reshape(shape)


def _parsed(view: _View) -> NDArray[Any]:
    try:
        return _decoded(onnx.TensorProto.FromString(bytes(view())))
    except DecodeError:
        raise ValidationError("the model is malformed: a tensor's data is damaged") from None


def _decoded(tensor: onnx.TensorProto) -> NDArray[Any]:
    try:
        if tensor.data_location != onnx.TensorProto.EXTERNAL:  # onnx would look in any folder
            return onnx.numpy_helper.to_array(tensor)
    except ValueError:
        pass
    raise ValidationError(
        f"the data of tensor {tensor.name!r} does not match its shape {list(tensor.dims)}"
    )
