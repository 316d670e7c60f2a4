"""Parsing a model file without its large tensors' data, which protobuf would copy.

Such a tensor comes out as if it had external data, at the location `EMBEDDED`.
"""

from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx import TensorProto

from ._deferred import LARGEST_KEPT_BYTES

EMBEDDED = "\0"  # no file has this name
ENCODED = "encoded"
"""The key that marks a range as a whole serialized tensor, and not as its plain elements."""

# Protocol buffers' wire types, and the bytes that follow the tag or the varint of each.
_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {_VARINT: 0, 1: 8, 5: 4}
_FIELD_NUMBERS = {field.name: field.number for field in TensorProto.DESCRIPTOR.fields}
_PLAIN_DATA = {_FIELD_NUMBERS[f"{name}_data"] for name in ("raw", "float", "double")}
_DATA = _PLAIN_DATA | {_FIELD_NUMBERS[f"{name}_data"] for name in ("int32", "int64", "uint64")}


class _Field(NamedTuple):
    number: int
    whole: range
    payload: range


def read_outline(file: BinaryIO, size: int) -> onnx.ModelProto:
    """Raises `DecodeError` for what is not a whole protocol buffer."""
    try:
        data = _message(file, range(size), onnx.ModelProto.DESCRIPTOR)
    except RecursionError:
        raise DecodeError from None
    model: onnx.ModelProto = onnx.ModelProto.FromString(data)
    return model


def _message(file: BinaryIO, span: range, descriptor: Any) -> bytes:
    if descriptor is TensorProto.DESCRIPTOR:
        return _tensor(file, span)
    result = bytearray()
    for field in _fields(file, span):
        known = descriptor.fields_by_number.get(field.number)
        if len(field.payload) > LARGEST_KEPT_BYTES and known and known.message_type:
            inner = _message(file, field.payload, known.message_type)
            result += _varint(field.number << 3 | _DELIMITED) + _varint(len(inner)) + inner
        else:
            result += _read(file, field.whole)
    return bytes(result)


def _tensor(file: BinaryIO, span: range) -> bytes:
    tensor, data = TensorProto(), list[_Field]()
    for field in _fields(file, span):
        if field.number not in _DATA:
            tensor.MergeFromString(_read(file, field.whole))
        elif len(data) < 2:
            data.append(field)
    if tensor.data_location != TensorProto.EXTERNAL:
        tensor.data_location = TensorProto.EXTERNAL
        if len(data) == 1 and data[0].number in _PLAIN_DATA:
            span = data[0].payload
        else:
            tensor.external_data.add(key=ENCODED)
        for key, value in ("location", EMBEDDED), ("offset", span.start), ("length", len(span)):
            tensor.external_data.add(key=key, value=str(value))
    return bytes(tensor.SerializeToString())


def _fields(file: BinaryIO, span: range) -> Iterator[_Field]:
    start = span.start
    while start < span.stop:
        file.seek(start)
        number, wire_type = divmod(_read_varint(file), 8)
        if wire_type == _VARINT:
            _read_varint(file)
        size = _read_varint(file) if wire_type == _DELIMITED else _FIXED_SIZES.get(wire_type)
        if size is None or (stop := file.tell() + size) > span.stop:
            raise DecodeError
        yield _Field(number, range(start, stop), range(stop - size, stop))
        start = stop


def _read(file: BinaryIO, span: range) -> bytes:
    file.seek(span.start)
    return file.read(len(span))


def _read_varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 64, 7):
        if not (byte := file.read(1)):
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise DecodeError


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
