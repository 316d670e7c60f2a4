"""Planning a user's kernel: one dispatch, just as it was asked for."""

import math
from dataclasses import dataclass

from .._base.errors import DeviceError
from .._hooks.launch import packed_words
from .._hooks.primitive import Primitive
from .._hooks.work import Work
from .._nodes.node import Node
from .._nodes.operations import Update
from .._runtime.info import DeviceInfo
from .._runtime.interface import ALIGNMENT, Binding, Dispatch
from .._spirv.foreign import ForeignModule


@dataclass(frozen=True)
class UserShader:
    name: str
    code: bytes
    constants: tuple[int, ...] = ()
    subgroup_size: int = 0
    ignores_spare_groups = False

    def spirv(self) -> bytes:
        return self.code


@dataclass(frozen=True)
class Written(Update):
    """A buffer after the `UserDispatch` that is its second operand. It has no kernel itself."""


@dataclass(frozen=True)
class UserDispatch(Primitive):
    """Binds each operand's buffer from its start. The node itself holds nothing."""

    label: str
    module: ForeignModule
    groups: tuple[int, int, int]
    push_words: tuple[int, ...]
    repeatable = False
    has_epilogue = False

    @property
    def name(self) -> str:
        return self.label

    def plan(self, work: Work, node: Node) -> None:
        sizes = [view.layout.size * view.dtype.itemsize for view in node.operands]
        self.check_fits(work.info, sizes)
        bindings = tuple(
            Binding(work.slot(view.node), buffer.writes)
            for view, buffer in zip(node.operands, self.module.buffers, strict=True)
        )
        shader = UserShader(self.label, self.module.spirv(sizes))
        threads = math.prod(self.groups) * math.prod(self.module.local_size)
        work.dispatches.append(
            Dispatch(
                shader,
                bindings,
                packed_words(self.push_words),
                self.groups,
                traffic=sum(sizes),
                label=work.label,
                guessed_flops=threads * self.module.guessed_steps,
            )
        )

    def check_fits(self, info: DeviceInfo, sizes: list[int]) -> None:
        module, limits = self.module, info.limits
        if missing := module.features - info.features:
            raise DeviceError(
                f"{self.label} needs {', '.join(sorted(missing))}, which is not enabled on "
                f"{info.name}. With this runtime it has: {', '.join(sorted(info.features))}"
            )
        binding_bytes = limits.binding_bytes // ALIGNMENT * ALIGNMENT
        needs = [
            ("maxComputeWorkGroupInvocations", math.prod(module.local_size), limits.threads),
            ("maxComputeSharedMemorySize", module.shared_bytes, limits.shared_memory_bytes),
            ("maxPushConstantsSize", 4 * len(self.push_words), limits.push_constant_bytes),
            ("maxPerStageDescriptorStorageBuffers", len(sizes), limits.bindings),
            ("maxStorageBufferRange", max(sizes, default=0), binding_bytes),
        ]
        for axis in range(3):
            size, most = module.local_size[axis], limits.group_shape[axis]
            needs.append((f"maxComputeWorkGroupSize[{axis}]", size, most))
            count, most = self.groups[axis], limits.groups[axis]
            needs.append((f"maxComputeWorkGroupCount[{axis}]", count, most))
        for name, needed, limit in needs:
            if needed > limit:
                raise DeviceError(
                    f"{self.label} needs {needed:,}, but {name} is {limit:,} on {info.name}"
                )
