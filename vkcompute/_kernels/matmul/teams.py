"""How teams of threads sum the rows of matrices: `shaders/matmul/matvec.glsl` and its kernels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ..._base.dtypes import float32
from ..._base.integers import ceil_divide, next_power_of_two
from ..._base.sizes import is_multiple, is_tracked, larger, pinned, smaller
from ..._hooks.cursor import Axis
from ..._hooks.launch import Launch
from ..._hooks.work import Work
from ..._nodes.node import View
from ..normalization.normalize import Normalize
from .packed import PackedMatrix, Packing, packing_of

MOST_SECTIONS = MOST_MATRICES = 3
MOST_DOTS = 4
"""For one team."""
LONGEST_UNSPLIT = 1 << 13
"""Up to this depth, one team sums all of a row of floats."""

_THREADS = 256
# A team grows until each of its threads has about this many elements. It takes several rows if that
# leaves this many threads for each compute unit.
_ELEMENTS_PER_THREAD = 32
_SHORT_ROW_TEAM = 64  # up to this size it is twice as large, as a short row is bound by latency
_FEWEST_THREADS_PER_UNIT = 256
_LOADS_IN_FLIGHT = 20
_LOADS_IN_SOFTWARE = 4  # where long code is slow to compile

_PACKED_TEAM = 32
_PACKED_VECTOR_LOADS = 4
# Of shared memory, which any device has. With room for all of a long vector, an H200 ran fewer
# groups at once and took a third longer.
_SLICE_VECTORS = 576
_LONGEST_PACKED = 1 << 16  # under `LOOP_LIMIT`, even if no loop is unrolled


class Section(NamedTuple):
    """A share of a dispatch that has its own hooks."""

    size: int
    elements: int
    """For each team."""
    matrices: Sequence[int]
    """Which one each of a team's dot products reads."""


def teams_for(work: Work, matrices: Sequence[View], batches: int = 1) -> Teams:
    """The matrices are views of (..., rows, K). They are packed alike, or not at all."""
    depth, threads = matrices[0].shape[-1], work.threads(_THREADS)
    packing = packing_of_rows(matrices[0])
    if packing and batches == 1 and all(PackedMatrix.of(work, view) for view in matrices):
        size = power_of_two(depth // packing.chunk, min(_PACKED_TEAM, threads))
        return PackedTeams(depth, 4, size, threads, packing)
    lanes = 4 if is_multiple(depth, 4) else 1
    size = ceil_divide(depth, _ELEMENTS_PER_THREAD)
    size = larger(smaller(2 * size, _SHORT_ROW_TEAM), size)
    size = larger(smaller(depth // lanes, 8), size)
    return Teams(depth, lanes, power_of_two(size, threads), threads)


def packing_of_rows(matrix: View) -> Packing | None:
    """If `matvec_packed.comp` can read it. That rounds no weight, so they must be float32."""
    packing = packing_of(matrix) if matrix.dtype == float32 else None
    return packing if packing and matrix.shape[-1] <= _LONGEST_PACKED else None


@dataclass(frozen=True)
class Teams:
    """How `matvec.comp` goes along rows of one length. This fixes the order of its additions."""

    shader: ClassVar[str] = "matvec"
    depth: int
    lanes: int
    size: int
    threads: int

    @property
    def may_split(self) -> bool:
        return self.depth > LONGEST_UNSPLIT

    def dots(self, work: Work, rows: int) -> int:
        """How many of so many rows one team should take."""
        fewest = work.compute_units * _FEWEST_THREADS_PER_UNIT
        return next((n for n in (MOST_DOTS, 2) if rows * self.size >= n * fewest), 1)

    def define_matrix(self, launch: Launch, number: int, view: View, *axes: Axis) -> None:
        """The axes are its batches and its rows."""
        launch.reader(f"read_matrix_{number}", view, *axes, Axis(self.depth, self.lanes))

    def dispatch(
        self,
        launch: Launch,
        sections: Sequence[Section],
        *,
        flops: int,
        batches: int = 1,
        split_depth: int | None = None,
        norm: Normalize | None = None,
    ) -> None:
        work, split_depth = launch.work, self.depth if split_depth is None else split_depth
        splits = ceil_divide(self.depth, split_depth)
        dots = max(len(section.matrices) for section in sections)
        teams = (batches * splits * ceil_divide(s.size, s.elements) for s in sections)
        sizes = [section.size for section in sections] + [0] * (MOST_SECTIONS - len(sections))
        launch.dispatch(
            sum(ceil_divide(count, self.threads // self.size) for count in teams),
            {
                "THREADS": self.threads,
                "SHUFFLE_WIDTH": min(work.shuffle_width, self.threads),
                "TEAM": self.size,
                "LANES": self.lanes,
                **self._loads(work, split_depth, dots),
                "NORM": 0 if norm is None else 2 if norm.centres else 1,
                "SECTIONS": len(sections),
                "ELEMENTS": _as_fields((section.elements for section in sections), bits=8),
                "DOTS": _as_fields((len(section.matrices) for section in sections), bits=8),
                "MATRICES": _as_fields((_as_fields(s.matrices, bits=2) for s in sections), bits=8),
            },
            {
                "epsilon": 0.0 if norm is None else norm.epsilon,
                **{f"size_{number}": size for number, size in enumerate(sizes)},
                "depth": self.depth,
                "split_depth": split_depth,
                "splits": splits,
                "layers": batches * splits,
            },
            flops=flops,
        )

    def _loads(self, work: Work, split_depth: int, dots: int) -> dict[str, int]:
        most = _LOADS_IN_SOFTWARE if work.info.kind == "software" else _LOADS_IN_FLIGHT
        loads = _evenly(ceil_divide(split_depth, self.size * self.lanes), most // max(2, dots))
        return {"LOADS_IN_FLIGHT": loads, "VECTOR_LOADS": loads}


@dataclass(frozen=True)
class PackedTeams(Teams):
    """The same for `matvec_packed.comp`."""

    shader = "matvec_packed"
    packing: Packing

    @property
    def may_split(self) -> bool:
        return False

    def define_matrix(self, launch: Launch, number: int, view: View, *axes: Axis) -> None:
        PackedMatrix(view, self.packing).define_chunk_reads(launch, number, axes)

    def _loads(self, work: Work, split_depth: int, dots: int) -> dict[str, int]:
        chunk = self.packing.chunk
        most_steps = _SLICE_VECTORS // (self.size * (chunk // 4 | 1))
        steps = _evenly(pinned(ceil_divide(self.depth, self.size * chunk)), most_steps)
        loads = ceil_divide(steps * self.size * chunk, self.threads * self.lanes)
        most_loads = 1 if work.info.kind == "software" else _PACKED_VECTOR_LOADS
        return {
            "BITS": self.packing.bits,
            "QUADS": chunk // 4,
            "SLICE_STEPS": steps,
            "VECTOR_LOADS": _evenly(loads, most_loads),
        }


def _evenly(count: int, most: int) -> int:
    """How many to take at a time, for the fewest turns of at most `most`. It changes no sum."""
    return most if is_tracked(count) else ceil_divide(count, ceil_divide(count, most))


def power_of_two(wanted: int, most: int) -> int:
    return pinned(next_power_of_two(smaller(wanted, most)))


def _as_fields(numbers: Iterable[int], bits: int) -> int:
    return sum(number << bits * place for place, number in enumerate(numbers))
