"""Planning the kernels that work on a few columns. Products do the rest of a factorization.

Operands and results are (matrices, rows, columns), of float32 or complex64.
"""

from dataclasses import dataclass
from functools import partial

from ..._base.dtypes import DType, float32, is_complex
from ..._base.errors import Fault
from ..._base.integers import ceil_divide, next_power_of_two
from ..._base.layout import Span
from ..._base.sizes import pinned
from ..._hooks.cursor import Axis
from ..._hooks.launch import Launch
from ..._hooks.primitive import Primitive
from ..._hooks.work import LOOP_LIMIT, Work
from ..._nodes.node import Node, View
from ..._runtime.vendors import Facts

WIDEST = 32
"""The most columns that a panel, or a triangle, may have."""
NOTE = 4
"""How many elements follow each row of LU factors."""

_THREADS = 128
_THREADS_FOR_TALL = {"lu_panel": 1024, "qr_panel": 512}  # as their registers allow
_REGISTERS = 128  # a thread needs so many, by the compilers of GPUs that have no more
_LOOPS_IN_COMBINING = 256  # for each column, at most


def panel_width(dtype: DType, facts: Facts) -> int:
    """Narrower panels make more and thinner products, so only complex rows give way."""
    return WIDEST // _parts(dtype) if facts.has_few_registers else WIDEST


def padded_width(columns: int) -> int:
    """How many columns a kernel holds. Each choice is a pipeline."""
    return 4 if columns <= 4 else 16 if columns <= 16 else WIDEST


@dataclass(frozen=True)
class FactorPanel(Primitive):
    """A panel's LU or QR factors, packed as in LAPACK and padded, with more columns after them.

    For LU those are a note, which starts with the row's number in the operand, and the sign that
    its swap gave the determinant. For QR they are as many again, with the triangle T at the top.
    """

    shader: str
    has_epilogue = False
    scratch_bindings = 1

    @property
    def name(self) -> str:
        return self.shader

    def plan(self, work: Work, node: Node) -> None:
        work.in_parts(node.shape[0], partial(self._launch, work, node))

    def _launch(self, work: Work, node: Node, part: Span) -> None:
        panel, matrices = node.operands[0], Axis(node.shape[0], part=part)
        _, rows, columns = panel.shape
        width, threads = padded_width(columns), work.threads(_THREADS)
        if rows > threads and work.info.kind != "software":
            wanted = _THREADS_FOR_TALL[self.shader] // _parts(node.dtype)
            threads = work.threads(wanted, _REGISTERS if work.facts.has_few_registers else 1)
        team = max(pinned(next_power_of_two(rows)), width) if rows <= WIDEST else threads
        if (2 * ceil_divide(rows, team) + _LOOPS_IN_COMBINING) * (columns + 1) > LOOP_LIMIT:
            work.exceed(
                f"a factorization of {rows:,} rows would pass the limit of {LOOP_LIMIT:,} loop "
                f"iterations for a thread on {work.info.name}"
            )
        spills = rows > team
        spilled = (part.size, rows, NOTE + width * _parts(node.dtype)) if spills else (NOTE,)
        launch = Launch(work, self.shader)
        _define_read(launch, panel, matrices)
        _define_write(launch, node, matrices, lanes=4)
        launch.dispatch(
            ceil_divide(part.size, threads // team),
            _constants(node, threads, width)
            | {"TEAM": team, "SPILLS": spills, "SHUFFLE_WIDTH": work.shuffle_width},
            {"matrices": part.size, "rows": rows, "columns": columns},
            buffers={"spilled": work.scratch(spilled, float32)},
            flops=2 * part.size * rows * columns * columns,
        )


@dataclass(frozen=True)
class CholeskyPanel(Primitive):
    """The first columns of L, from those of a Hermitian matrix. It reads the lower triangle."""

    @property
    def reports_faults(self) -> bool:
        return True

    def plan(self, work: Work, node: Node) -> None:
        count, rows, columns = node.shape
        width, threads = padded_width(columns), work.threads(_THREADS)
        team, slices = width, 1
        if rows > width:
            team, slices = threads, ceil_divide(rows - width, threads - width)

        def plan_part(part: Span) -> None:
            launch, matrices = Launch(work, "cholesky_panel"), Axis(count, part=part)
            _define_read(launch, node.operands[0], matrices)
            _define_write(launch, node, matrices, lanes=4)
            define_check(launch, Fault.INDEFINITE)
            launch.dispatch(
                ceil_divide(part.size * slices, threads // team),
                _constants(node, threads, width) | {"TEAM": team},
                {"matrices": part.size, "rows": rows, "columns": columns, "slices": slices},
                flops=part.size * rows * columns * columns,
            )

        work.in_parts(count, plan_part)


@dataclass(frozen=True)
class Substitute(Primitive):
    """The x of `triangle @ x == sides`. A lower triangle counts as having a diagonal of ones."""

    is_upper: bool
    is_checked: bool = False
    """Whether a zero on the diagonal is a fault."""

    @property
    def reports_faults(self) -> bool:
        return self.is_checked

    def rereads(self, node: Node, operand: int) -> bool:
        return operand == 0

    def plan(self, work: Work, node: Node) -> None:
        (triangle, given), (count, rows, sides) = node.operands, node.shape
        threads = work.threads(_THREADS)

        def plan_part(part: Span) -> None:
            launch, matrices = Launch(work, "substitute"), Axis(count, part=part)
            _define_read(launch, triangle, matrices)
            hook = launch.hook("read_side", matrices, Axis(rows), Axis(sides))
            (value,) = hook.read(given).values
            if not is_complex(node.dtype):
                value = hook.vector([value], "vec2")
            hook.returns(value)
            _define_write(launch, node, matrices, lanes=1)
            if self.is_checked:
                define_check(launch, Fault.SINGULAR)
            launch.dispatch(
                ceil_divide(part.size * sides, threads),
                _constants(node, threads, padded_width(rows)) | {"IS_UPPER": self.is_upper},
                {"matrices": part.size, "rows": rows, "sides": sides},
                flops=part.size * rows * rows * sides,
            )

        work.in_parts(count, plan_part)


def define_check(launch: Launch, fault: Fault) -> None:
    """Define `void check(bool)`, which reports the fault unless its argument holds."""
    hook = launch.hook("check")
    hook.report_fault([hook.argument(0)], fault)


def _parts(dtype: DType) -> int:
    return 2 if is_complex(dtype) else 1


def _constants(node: Node, threads: int, width: int) -> dict[str, int]:
    return {"THREADS": threads, "IS_COMPLEX": is_complex(node.dtype), "CHUNKS": width // 4}


def _define_read(launch: Launch, view: View, matrices: Axis) -> None:
    axes = (matrices, Axis(view.shape[1]), Axis(view.shape[2], lanes=4))
    if not is_complex(view.dtype):
        launch.reader("read_real", view, *axes)
        return
    for part, name in enumerate(("read_real", "read_imaginary")):
        hook = launch.hook(name, *axes)
        values = hook.read(view).zeroed_unless(hook.in_range).values
        hook.returns(hook.vector([hook.body.emit("extract", z, detail=part) for z in values]))


def _define_write(launch: Launch, node: Node, matrices: Axis, lanes: int) -> None:
    hook = launch.hook("write", matrices, Axis(node.shape[1]), Axis(node.shape[2], lanes))
    values = hook.components(hook.argument(3))
    if is_complex(node.dtype):
        parts = zip(values, hook.components(hook.argument(4)), strict=True)
        values = [hook.vector(pair, "vec2") for pair in parts]
    hook.finish(values)
