"""The cases that `vkcompute bench` and the full benchmark share. They run beside either peer."""

import operator
from typing import Any

import numpy as np

from .. import nn, ops
from .harness import Case, random
from .peers import Peer

TOLERANCES = {"float32": 1e-5, "float16": 2e-3}


def gemm(sizes: tuple[int, ...], dtype: str, transpose_b: bool = False) -> Case:
    """`sizes` are any batch sizes, then M, K and N."""
    *batch, m, k, n = sizes
    return Case(
        f"GEMM {dtype} {'x'.join(map(str, sizes))}{', B transposed' * transpose_b}",
        lambda: [
            random((*batch, m, k), dtype),
            random((*batch, n, k) if transpose_b else (*batch, k, n), dtype, seed=1),
        ],
        ops.Gemm(transpose_b=transpose_b),
        (lambda a, b: a @ b.mT) if transpose_b else operator.matmul,
        TOLERANCES[dtype],
    )


def softmax(peer: Peer, rows: int, columns: int, dtype: str, log: bool = False) -> Case:
    def on_host(x: Any) -> Any:
        z = x - x.max(axis=-1, keepdims=True)
        total = np.exp(z).sum(axis=-1, keepdims=True, dtype=np.float32)
        return z - np.log(total) if log else np.exp(z) / total

    name = "log_softmax" if log else "softmax"
    return Case(
        f"{name} {dtype} {rows}x{columns}",
        lambda: [random((rows, columns), dtype)],
        getattr(nn, name),
        on_host if peer.is_numpy else lambda x: getattr(x, name)(-1),
        TOLERANCES[dtype],
    )


def clamp(rows: int, columns: int) -> Case:
    return Case(
        f"Clamp float32 {rows}x{columns}",
        lambda: [random((rows, columns))],
        ops.Clamp(-0.5, 0.7),
        lambda x: x.clip(-0.5, 0.7),
    )


def gather(peer: Peer, rows: int, columns: int, axis: int) -> Case:
    size = (rows, columns)[axis]
    return Case(
        f"Gather float32 {rows}x{columns}, axis {axis}",
        lambda: [random((rows, columns)), np.random.default_rng(0).permutation(size).astype("i4")],
        ops.Gather(axis),
        lambda x, i: x.take(i, axis) if peer.is_numpy else x.index_select(axis, i),
    )


def short_form(peer: Peer, side: int) -> list[Case]:
    return [
        clamp(side, 4 * side),
        gather(peer, side, 4 * side, axis=0),
        softmax(peer, 4 * side, side, "float32"),
        gemm((side,) * 3, "float32"),
        # NumPy multiplies float16 without BLAS, which would take minutes.
        gemm((min(side, 256) if peer.is_numpy else side,) * 3, "float16"),
    ]
