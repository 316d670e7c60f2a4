"""The documented operators."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

import vkcompute as vc
from vkcompute import ops
from vkcompute._bench import cases
from vkcompute._bench.harness import Case, Result, measure, random, relative_error
from vkcompute._bench.peers import Peer

GEMM_SIZES = [
    (1024, 1024, 1024),
    (4096, 4096, 4096),
    (4097, 4097, 4097),
    (429, 923, 871),
    (8192, 384, 1536),
    (3000, 768, 3072),
    (64, 65536, 64),
    (512, 128, 64, 128),
]
WITH_A_VECTOR = [((8192, 8192), (8192,)), ((8192,), (8192, 8192)), ((1, 8192), (8192, 8192))]
SOFTMAX_ROWS = [10, 128, 781, 4096, 50257, 1 << 20]
SHAPES = [(8192, 8192), (8191, 8193)]


def groups(peer: Peer) -> Iterator[tuple[str, Iterable[Case | Result]]]:
    # NumPy has no fast float16, and would take hours.
    dtypes = ["float32"] if peer.is_numpy else ["float32", "float16"]
    for dtype in dtypes:
        yield f"GEMM {dtype}", [cases.gemm(s, dtype, t) for s in GEMM_SIZES for t in (False, True)]
    if not peer.is_numpy:
        yield 'GEMM with precision="high"', high_precision(peer)
    yield "Matrix-vector", [matrix_vector(d, *shapes) for d in dtypes for shapes in WITH_A_VECTOR]
    yield (
        "Softmax",
        [
            cases.softmax(peer, (1 << (27 if n == 4096 else 26)) // n, n, dtype, log)
            for dtype in dtypes
            for n in SOFTMAX_ROWS
            for log in (False, True)
        ],
    )
    yield "Clamp, Gather, reshapes", [case for shape in SHAPES for case in movers(peer, *shape)]
    if not peer.is_numpy:
        yield "Accumulate", [case for r, c in SHAPES for case in accumulators(peer, 2 * r, 2 * c)]
        yield "Bandwidth, as a share of a plain copy's", beside_a_copy(peer)


def high_precision(peer: Peer) -> Iterator[Result]:
    """The errors here are against float64."""
    torch = peer.library
    case = replace(
        cases.gemm((4096,) * 3, "float32"),
        name="beside cuBLAS float32",
        ours=ops.Gemm(precision="high"),
        reference=lambda a, b: a.double() @ b.double(),
    )
    a, b = map(peer.upload, case.inputs())
    for tf32, name in ((False, "float32"), (True, "TF32")):
        torch.backends.cuda.matmul.allow_tf32 = tf32
        error = relative_error(peer.download(a @ b), peer.download(case.reference(a, b)))
        yield measure(
            replace(case, name=f"4096x4096x4096, cuBLAS {name} (error {error:.1e})"), peer
        )
    torch.backends.cuda.matmul.allow_tf32 = False


def matrix_vector(dtype: str, *shapes: tuple[int, ...]) -> Case:
    return Case(
        f"{' @ '.join('x'.join(map(str, shape)) for shape in shapes)} {dtype}",
        lambda: [random(shape, dtype, seed) for seed, shape in enumerate(shapes)],
        vc.matmul,
        operator.matmul,
        cases.TOLERANCES[dtype],
    )


def movers(peer: Peer, rows: int, columns: int) -> list[Case]:
    def padded(x: Any, below: int, right: int) -> Any:
        if not below + right:
            return x
        if peer.is_numpy:
            return np.pad(x, ((0, below), (0, right)))
        return peer.library.nn.functional.pad(x, (0, right, 0, below))

    def transpose_1xw(x: Any) -> Any:
        return padded(x, 0, -columns % 4).reshape(rows, -1, 4).swapaxes(0, 1).reshape(-1, 4 * rows)

    def interleave(x: Any) -> Any:
        blocks = padded(x, -rows % 4, 0).reshape(-1, 4, columns)
        return blocks.swapaxes(1, 2).reshape(-1, 4 * columns)

    def inputs() -> list[Any]:
        return [random((rows, columns))]

    return [
        cases.clamp(rows, columns),
        cases.gather(peer, rows, columns, axis=0),
        cases.gather(peer, rows, columns, axis=1),
        Case(f"Transpose1xW float32 {rows}x{columns}", inputs, ops.Transpose1xW(), transpose_1xw),
        Case(f"Interleave4x4 float32 {rows}x{columns}", inputs, ops.Interleave4x4(), interleave),
    ]


def accumulators(peer: Peer, rows: int, columns: int) -> Iterator[Case]:
    """PyTorch has no such operators, so its side is the same formula under `torch.compile`."""

    def saturated(total: Any, increase: Any) -> Any:
        return total.copy_((total.int() + increase).clamp(max=32767))

    formulas = [
        (ops.Accumulate(), "i2", lambda x, total: saturated(total, x.int())),
        (ops.AccumulateSquared(3), "i2", lambda x, total: saturated(total, x.int() ** 2 >> 3)),
        (ops.AccumulateWeighted(0.25), "u1", lambda x, total: total.copy_(0.75 * total + 0.25 * x)),
    ]
    for op, dtype, formula in formulas:
        yield Case(
            f"{type(op).__name__} {rows}x{columns}",
            lambda dtype=dtype: [random((rows, columns), "u1"), random((rows, columns), dtype, 1)],
            lambda x, total, op=op: op(x, out=total),
            peer.library.compile(formula, dynamic=False),
            updates_inputs=True,
        )


def beside_a_copy(peer: Peer) -> Iterator[Result]:
    """The peer's time is that of `clone`, scaled to the bytes that the operator must move."""
    size = 1 << 28
    clone = measure(
        Case("copy", lambda: [random((size // 4,))], lambda x: x.copy(), lambda x: x.clone()), peer
    )
    passes = [2, 2, 5, 5, 3]
    chosen = [*movers(peer, 8192, 8192)[:2], *accumulators(peer, 16384, 16384)]
    for case, count in zip(chosen, passes, strict=True):
        yield measure(case, peer)._replace(peer_seconds=clone.peer_seconds * count / 2)
