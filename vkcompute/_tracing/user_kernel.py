"""Users' own compute shaders."""

from __future__ import annotations

import numbers
import os
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .._base.dtypes import DType, is_complex
from .._base.errors import ValidationError
from .._base.integers import ceil_divide
from .._base.sizes import as_index
from .._kernels.user import UserDispatch
from .._spirv import tools
from .._spirv.foreign import Buffer, ForeignModule, pack_value
from .._spirv.module import is_spirv
from .._spirv.types import Type
from .._tensor.tensor import Tensor
from . import record
from .calls import traced

__all__ = ["Kernel"]

_MOST_PUSH_BYTES = 1 << 16  # far more than any device has
_GLSL_MARK = "#version"


class Kernel:
    """A compute shader of your own, which runs on tensors among the library's operators.

    `source` is SPIR-V as bytes, GLSL as text, or the path of a file with either. GLSL needs
    glslang. `constants` sets specialization constants, by name or by id.
    """

    def __init__(
        self,
        source: bytes | str | os.PathLike[str],
        *,
        constants: Mapping[str | int, Any] | None = None,
    ) -> None:
        self._name, code = _load(source)
        self._module = ForeignModule(code, constants or {})
        self._push_bytes = max((m.offset + m.size for m in self._module.push_constants), default=0)
        if self._push_bytes > _MOST_PUSH_BYTES:
            raise ValueError(f"no device has room for {self._push_bytes:,} bytes of push constants")
        if "groups" in self.push_constants:
            raise ValueError("a push constant cannot be named `groups`, like the call's keyword")
        tools.validate(code)

    @property
    def bindings(self) -> tuple[str, ...]:
        """The buffers' names, in the order in which a call takes them."""
        return tuple(buffer.name for buffer in self._module.buffers)

    @property
    def push_constants(self) -> dict[str, str]:
        """The GLSL type of each push constant, by name."""
        return {member.name: member.type for member in self._module.push_constants}

    @property
    def local_size(self) -> tuple[int, int, int]:
        """The threads of one workgroup along each axis."""
        return self._module.local_size

    @property
    def features(self) -> frozenset[str]:
        """What it needs of a device, named as in `DeviceInfo.features`."""
        return self._module.features

    def __call__(
        self, /, *tensors: Tensor, groups: int | Sequence[int], **push_constants: Any
    ) -> None:
        """Queue `groups` workgroups, with one tensor for each binding. They write in place."""
        if len(tensors) != len(self._module.buffers):
            raise TypeError(f"{self!r} takes {len(self.bindings)} tensors: got {len(tensors)}")
        for tensor, buffer in zip(tensors, self._module.buffers, strict=True):
            if not isinstance(tensor, Tensor):
                raise TypeError(
                    f"{buffer.name} must be a tensor, which vkcompute.asarray makes: "
                    f"got {type(tensor).__name__}"
                )
        _run(self._name, self._module, _as_groups(groups), self._pack(push_constants), *tensors)

    def _pack(self, values: Mapping[str, Any]) -> tuple[int, ...]:
        members = self._module.push_constants
        if values.keys() != {member.name for member in members}:
            raise TypeError(
                f"{self._name} takes the push constants {list(self.push_constants)}: "
                f"got {list(values)}"
            )
        block = bytearray(ceil_divide(self._push_bytes, 4) * 4)
        for member in members:
            packed = pack_value(f"push constant {member.name}", member.type, values[member.name])
            block[member.offset : member.offset + member.size] = packed
        return struct.unpack(f"<{len(block) // 4}I", block)

    def __repr__(self) -> str:
        parameters = [*self.bindings, *(f"{n}: {t}" for n, t in self.push_constants.items())]
        return f"<Kernel {self._name}({', '.join(parameters)})>"


def _load(source: object) -> tuple[str, bytes]:
    """A name for messages and profiles, and the SPIR-V."""
    if isinstance(source, bytes | bytearray | memoryview):
        if not is_spirv(code := bytes(source)) and _GLSL_MARK.encode() in code:
            raise ValidationError("bytes are taken as SPIR-V, but these are GLSL: decode them")
        return "kernel", code
    if isinstance(source, str) and (_GLSL_MARK in source or "\n" in source):
        return "kernel", tools.compile_glsl(source)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"a kernel is SPIR-V bytes, GLSL text or a path: got {source!r}")
    path = Path(source)
    contents = path.read_bytes()
    if is_spirv(contents):
        return path.stem, contents
    if path.suffix == ".spv" or _GLSL_MARK.encode() not in contents:
        raise ValueError(f"{path} is not SPIR-V, nor a GLSL file with a {_GLSL_MARK} line")
    return path.stem, tools.compile_glsl(path)


def _as_groups(groups: Any) -> tuple[int, int, int]:
    counts = list(groups) if isinstance(groups, tuple | list) else [groups]
    if not 1 <= len(counts) <= 3 or not all(isinstance(n, numbers.Integral) for n in counts):
        raise TypeError(f"groups is one, two or three integers: got {groups!r}")
    if min(counts) < 0:
        raise ValueError(f"groups cannot be negative: got {groups!r}")
    x, y, z, *_ = map(as_index, [*counts, 1, 1])
    return x, y, z


@traced
def _run(
    name: str,
    module: ForeignModule,
    groups: tuple[int, int, int],
    push: tuple[int, ...],
    *tensors: Tensor,
) -> None:
    operation = UserDispatch(name, module, groups, push)
    for tensor, buffer in zip(tensors, module.buffers, strict=True):
        _check_argument(tensor, buffer)
    if tensors and (device := tensors[0].device) is not None:
        operation.check_fits(device._runtime.info, [t.size * t.dtype.itemsize for t in tensors])
    if 0 not in groups:
        record.in_place(operation, tensors, [buffer.writes for buffer in module.buffers])


def _check_argument(tensor: Tensor, buffer: Buffer) -> None:
    if not any(_holds(declared, tensor.dtype) for declared in buffer.types):
        scalars = sorted({name for declared in buffer.types for name in declared.scalars})
        raise TypeError(f"{buffer.name} holds {' or '.join(scalars)}: got a {tensor.dtype} tensor")
    has_rows_of_three = tensor.shape[-1:] == (3,) and tensor.size > 3
    if has_rows_of_three and all(declared.lanes == 3 for declared in buffer.types):
        raise ValueError(
            f"{buffer.name} holds vectors of 3, which GLSL spaces 4 elements apart: got shape "
            f"{tensor.shape}. Pad the rows to 4, or declare an array of scalars"
        )
    size, needed = tensor.size * tensor.dtype.itemsize, max(t.size for t in buffer.types)
    if size < needed:
        raise ValueError(f"{buffer.name} is declared with {needed:,} bytes: got only {size:,}")


def _holds(declared: Type, dtype: DType) -> bool:
    """Without optional features, narrow values are packed in words and 64-bit ones are pairs."""
    if dtype.name in declared.scalars:
        return True
    if dtype.itemsize == 8:
        part = "float32" if is_complex(dtype) else dtype.name.replace("64", "32")
        return declared.lanes == 2 and part in declared.scalars
    carriers = {"uint32", f"uint{8 * dtype.itemsize}"}
    return dtype.itemsize < 4 and not carriers.isdisjoint(declared.scalars)
