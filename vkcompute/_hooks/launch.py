"""Putting one dispatch together: a kernel, its hooks, buffers and constants."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace

from .._base.errors import DeviceError
from .._base.sizes import is_tracked, pinned, postponed, step
from .._nodes.node import Node, View
from .._runtime.interface import Binding, Dispatch, fold_groups
from .._runtime.vendors import matrix_subgroup
from .._spirv import catalog
from .._spirv.program import Access, Program, Statement
from .bindings import Bindings
from .body import WORD_MASK, Body, Parameter
from .cursor import Axis
from .hook import Hook
from .shader import LinkedShader
from .sharing import with_a_word_for_each_use
from .work import Work


def _float_bits(value: float) -> int:
    return int.from_bytes(struct.pack("<f", value), "little")


def _word(value: int | float) -> int:
    return step(_float_bits, value) if isinstance(value, float) else value & WORD_MASK


@functools.cache
def _packer(words: int) -> Callable[..., bytes]:
    return struct.Struct(f"<{words}I").pack


def packed_words(values: Sequence[int | float]) -> bytes:
    return postponed(_packer(len(values)), *map(_word, values))


def _for_lack_of_push_constants(parameter: Parameter) -> int:
    """As a literal. A report of what pinned a size shows this function's name."""
    return pinned(parameter.bits) & WORD_MASK


class Launch:
    """Define every hook that the kernel calls, then `dispatch`."""

    def __init__(self, work: Work, shader: str) -> None:
        self.work = work
        self._variant = catalog.best_variants(work.info.features)[shader]
        self._bodies: dict[str, Body] = {}
        self._parameters: dict[Hashable, Parameter] = {}
        self.bindings = Bindings(work)

    def body(self, name: str) -> Body:
        self._bodies[name] = Body(self._parameters)
        return self._bodies[name]

    def hook(self, name: str, *axes: Axis) -> Hook:
        """The hook's first parameters are its coordinates along the axes."""
        body = self.body(name)
        return Hook(
            self.bindings, body, axes, [body.emit("argument", detail=i) for i in range(len(axes))]
        )

    def reader(self, name: str, view: View, *axes: Axis) -> None:
        """Define `vec4 name(uint...)`, which gives a float for each lane; 0 past the axis's end."""
        hook = self.hook(name, *axes)
        hook.returns(hook.vector(hook.read(view).zeroed_unless(hook.in_range).values))

    def writer(self, name: str, *axes: Axis) -> None:
        """Define `void name(uint..., vec4)`, which takes the primitive's result for each lane."""
        hook = self.hook(name, *axes)
        hook.finish(hook.components(hook.argument(len(axes))))

    def dispatch(
        self,
        groups: int,
        constants: Mapping[str, int | float],
        push: Mapping[str, int | float],
        *,
        buffers: Mapping[str, Node] | None = None,
        flops: int = 0,
        spent_flops: int | None = None,
        guessed_flops: int = 0,
        pin_subgroup_size: bool = False,
    ) -> None:
        """`constants`, `push` and the kernel's own `buffers` go by their names in the shader.

        A Python float becomes a `float`, anything else a 32-bit integer. `spent_flops` is for
        `Work.spend`, if the useful `flops` misjudge its time, as they do where tiles are padded.
        """
        variant, info = self._variant, self.work.info
        bindings = [self._own_binding((buffers or {})[n], w) for n, w in variant.bindings.items()]
        bindings += [Binding(w.slot, w.writes, w.start) for w in self.bindings.windows]
        spent_flops = flops if spent_flops is None else spent_flops
        self.work.spend(spent_flops)
        if self.work.excess:
            return
        if len(bindings) > info.limits.bindings:
            raise DeviceError(
                f"{self.work.label} needs {len(bindings)} buffers at once, but "
                f"maxPerStageDescriptorStorageBuffers is {info.limits.bindings} on {info.name}"
            )
        program, pushed = self._program()
        words = [push[name] for name in variant.push_constants] + pushed
        if missing := variant.constants.keys() - constants.keys():
            raise KeyError(f"{variant.shader} needs the specialization constants {missing}")
        by_id = {
            number: _word(pinned(constants[name])) for name, number in variant.constants.items()
        }
        shader = LinkedShader(
            variant,
            program,
            info.features,
            tuple(by_id.get(number, 0) for number in range(max(by_id) + 1)),
            matrix_subgroup(info) if pin_subgroup_size else 0,
        )
        self.work.dispatches.append(
            Dispatch(
                shader,
                tuple(bindings),
                packed_words(words),
                postponed(fold_groups, groups),
                traffic=sum(window.traffic for window in self.bindings.windows),
                flops=flops,
                label=self.work.label,
                guessed_flops=guessed_flops,
                spent_flops=spent_flops,
            )
        )

    def _own_binding(self, node: Node, writes: bool) -> Binding:
        size, limit = node.size * node.dtype.itemsize, self.work.info.limits.binding_bytes
        if size > limit:
            self.work.exceed(
                f"{self.work.label} needs a buffer of {size:,} bytes, but maxStorageBufferRange "
                f"allows {limit:,} on {self.work.info.name}"
            )
        return Binding(self.work.slot(node), writes)

    def _program(self) -> tuple[Program, list[int]]:
        """The program and its push constants. Sizes that find no room there become literals."""
        hooks = {name: body.live_statements() for name, body in self._bodies.items()}
        used = (
            statement.detail
            for statements in hooks.values()
            for statement in statements
            if statement.kind == "parameter"
        )
        room = self.work.info.limits.push_constant_bytes // 4 - len(self._variant.push_constants)
        pushed: list[Parameter] = sorted(dict.fromkeys(used), key=lambda p: not p.is_scalar)
        if len(pushed) > room:
            # As a literal, a scalar could be folded into other bits, and a tracked size is pinned.
            pushed = sorted(pushed, key=lambda p: not (p.is_scalar or is_tracked(p.bits)))[:room]
        words = {parameter: word for word, parameter in enumerate(pushed)}

        def resolved(statements: Sequence[Statement]) -> tuple[Statement, ...]:
            return tuple(
                statement
                if statement.kind != "parameter"
                else Statement("push", words[statement.detail], ())
                if statement.detail in words
                else Statement(
                    "literal", ("uint", _for_lack_of_push_constants(statement.detail)), ()
                )
                for statement in statements
            )

        program = Program(
            tuple((name, resolved(statements)) for name, statements in hooks.items()),
            tuple(Access(window.reads, window.writes) for window in self.bindings.windows),
            len(pushed),
        )
        if len(pushed) < room:
            shared, sources = with_a_word_for_each_use(program, sum(p.is_scalar for p in pushed))
            if len(sources) <= room:
                program, pushed = shared, [pushed[source] for source in sources]
        return program, [parameter.bits for parameter in pushed]


def reads_vectors(work: Work, view: View, *axes: Axis) -> bool:
    """Whether a hook with these axes gets all its lanes of the view from one wide load."""
    trial = replace(work, excess=None)
    return Launch(trial, "map").hook("compute", *axes).read(view).is_packed and not trial.excess
