"""Putting one dispatch together: a kernel, its hooks, buffers and constants."""

from __future__ import annotations

import struct
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .._errors import DeviceError
from .._runtime.interface import ALIGNMENT, Binding, Dispatch, fold_groups
from .._spirv import catalog
from .._spirv.program import Access, Program, Step
from .body import WORD_MASK, Body, Parameter
from .hook import Axis, Hook
from .index import INDEX_LIMIT, Index, OverLimit
from .nodes import Node, View
from .shader import LinkedShader

if TYPE_CHECKING:
    from .work import Work


@dataclass
class _Window:
    """The part of a buffer that one binding reaches."""

    slot: int
    start: int
    reads: bool = False
    writes: bool = False
    traffic: int = 0


def _word(value: int | float) -> int:
    if isinstance(value, float):
        return int.from_bytes(struct.pack("<f", value), "little")
    return value & WORD_MASK


class Launch:
    """Define every hook that the kernel calls, then `dispatch`."""

    def __init__(self, work: Work, shader: str) -> None:
        self.work = work
        self._variant = catalog.best_variants(work.info.features)[shader]
        self._bodies: dict[str, Body] = {}
        self._parameters: dict[Hashable, Parameter] = {}
        self._windows: list[_Window] = []

    def body(self, name: str) -> Body:
        self._bodies[name] = Body(self._parameters)
        return self._bodies[name]

    def hook(self, name: str, *axes: Axis) -> Hook:
        """The hook's first parameters are its coordinates along the axes."""
        body = self.body(name)
        return Hook(self, body, axes, [body.step("argument", detail=i) for i in range(len(axes))])

    def reader(self, name: str, view: View, *axes: Axis) -> None:
        """Define `vec4 name(uint...)`, which gives a float for each lane; 0 past the axis's end."""
        hook = self.hook(name, *axes)
        hook.returns(hook.vector(hook.read(view).zeroed_unless(hook.in_range).values))

    def writer(self, name: str, *axes: Axis) -> None:
        """Define `void name(uint..., vec4)`, which takes the primitive's result for each lane."""
        hook = self.hook(name, *axes)
        hook.finish(hook.components(hook.argument(len(axes))))

    def bind(self, node: Node, index: Index, elements: int, *, writes: bool) -> tuple[int, Index]:
        """The binding that reaches the node's elements at `index`, and the index inside it."""
        slot, itemsize, span = self.work.slot(node), node.dtype.itemsize, index.span
        limit = self.work.info.limits.binding_bytes // ALIGNMENT * ALIGNMENT
        reach = min(limit, INDEX_LIMIT * itemsize)
        low, high = max(span.start, 0) * itemsize, span.stop * itemsize
        window = next(
            (
                w
                for w in self._windows
                if w.slot == slot and w.start <= low <= high <= w.start + reach
            ),
            None,
        )
        if window is None:
            window = _Window(slot, 0 if high <= reach else low // ALIGNMENT * ALIGNMENT)
            if high > window.start + reach:
                name = "maxStorageBufferRange" if reach == limit else "the limit of 2**31 elements"
                raise OverLimit(
                    f"{self.work.label} needs {high - low:,} bytes of one tensor at once, but "
                    f"{name} allows {reach:,} on {self.work.info.name}"
                )
            self._windows.append(window)
        window.reads |= not writes
        window.writes |= writes
        touched = min(len(span), elements) * itemsize * (window.reads + window.writes)
        window.traffic = max(window.traffic, touched)
        return self._windows.index(window), index.shifted(-window.start // itemsize)

    def dispatch(
        self,
        groups: int,
        constants: Mapping[str, int | float],
        push: Mapping[str, int | float],
        *,
        buffers: Mapping[str, Node] | None = None,
        flops: int = 0,
        pin_subgroup_size: bool = False,
    ) -> None:
        """`constants`, `push` and the kernel's own `buffers` go by their names in the shader.

        A Python float becomes a `float`, anything else a 32-bit integer.
        """
        variant, info = self._variant, self.work.info
        bindings = [self._own_binding((buffers or {})[n], w) for n, w in variant.bindings.items()]
        bindings += [Binding(w.slot, w.writes, w.start) for w in self._windows]
        if len(bindings) > info.limits.bindings:
            raise DeviceError(
                f"{self.work.label} needs {len(bindings)} buffers at once, but "
                f"maxPerStageDescriptorStorageBuffers is {info.limits.bindings} on {info.name}"
            )
        program, pushed = self._program()
        words = [_word(push[name]) for name in variant.push_constants] + pushed
        by_id = {number: _word(constants[name]) for name, number in variant.constants.items()}
        shader = LinkedShader(
            variant,
            program,
            info.features,
            tuple(by_id.get(number, 0) for number in range(max(by_id) + 1)),
            info.limits.subgroup_size if pin_subgroup_size else 0,
        )
        self.work.dispatches.append(
            Dispatch(
                shader,
                tuple(bindings),
                struct.pack(f"<{len(words)}I", *words),
                fold_groups(groups),
                traffic=sum(window.traffic for window in self._windows),
                flops=flops,
                label=self.work.label,
            )
        )

    def _own_binding(self, node: Node, writes: bool) -> Binding:
        size, limit = node.size * node.dtype.itemsize, self.work.info.limits.binding_bytes
        if size > limit:
            raise OverLimit(
                f"{self.work.label} needs a buffer of {size:,} bytes, but maxStorageBufferRange "
                f"allows {limit:,} on {self.work.info.name}"
            )
        return Binding(self.work.slot(node), writes)

    def _program(self) -> tuple[Program, list[int]]:
        """The program and its push constants. Sizes that find no room there become literals."""
        hooks = {name: body.live_steps() for name, body in self._bodies.items()}
        used = (
            step.detail for steps in hooks.values() for step in steps if step.kind == "parameter"
        )
        room = self.work.info.limits.push_constant_bytes // 4 - len(self._variant.push_constants)
        pushed: list[Parameter] = sorted(dict.fromkeys(used), key=lambda p: not p.is_scalar)[:room]
        words = {parameter: word for word, parameter in enumerate(pushed)}

        def resolved(steps: Sequence[Step]) -> tuple[Step, ...]:
            return tuple(
                step
                if step.kind != "parameter"
                else Step("push", words[step.detail], ())
                if step.detail in words
                else Step("literal", ("uint", step.detail.bits), ())
                for step in steps
            )

        program = Program(
            tuple((name, resolved(steps)) for name, steps in hooks.items()),
            tuple(Access(window.reads, window.writes) for window in self._windows),
            len(pushed),
        )
        return program, [parameter.bits for parameter in pushed]
