"""Giving layers one shader, whichever of their sizes happen to be equal.

A hook is written with one push constant for each distinct number, so that equal steps are made
once. Left so, a layer with 64 inputs and 64 outputs would differ from one with 64 and 256.
"""

from collections.abc import Hashable
from functools import lru_cache

from .._spirv.program import Program, Statement


@lru_cache(256)
def with_a_word_for_each_use(program: Program, scalars: int) -> tuple[Program, tuple[int, ...]]:
    """The same steps, and for each of their push constants the one of `program` that it repeats.

    The first `scalars` words stay. Steps that compute alike count as one use, in any lane and
    hook, so that a compiler can still merge all that it could.
    """
    sources = list(range(scalars))
    words: dict[Hashable, int] = {}
    forms: dict[Hashable, int] = {}

    def rewritten(statements: tuple[Statement, ...]) -> tuple[Statement, ...]:
        form_of: list[int] = []
        moved: dict[int, int] = {}
        result: dict[Statement, int] = {}

        def operand(position: int, place: int) -> int:
            if position in moved:
                return moved[position]
            source = statements[position].detail
            if (use := (source, form_of[-1], place)) not in words:
                words[use] = len(sources)
                sources.append(source)
            return result.setdefault(Statement("push", words[use], ()), len(result))

        for position, (kind, detail, inputs) in enumerate(statements):
            form = (kind, kind in ("call", "argument") and detail, *(form_of[i] for i in inputs))
            form_of.append(forms.setdefault(form, len(forms)))
            if kind != "push" or detail < scalars:
                operands = tuple(operand(i, place) for place, i in enumerate(inputs))
                moved[position] = result.setdefault(Statement(kind, detail, operands), len(result))
        return tuple(result)

    hooks = tuple((name, rewritten(statements)) for name, statements in program.hooks)
    return Program(hooks, program.buffers, len(sources)), tuple(sources)
