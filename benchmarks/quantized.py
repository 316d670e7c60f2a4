"""Products of 8-bit integers."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch

import vkcompute as vc
from vkcompute import ops
from vkcompute._bench.harness import Case, Result, measure, random, seconds_per_call
from vkcompute._bench.peers import Peer

SIZES = [(4096, 4096, 4096), (3000, 768, 3072)]


def groups(peer: Peer) -> Iterator[tuple[str, Iterable[Result]]]:
    for m, k, n in SIZES:
        yield f"GEMM int8, {m} x {k} x {n}", products(m, k, n, peer)


def quantized(array: Any, zero_point: int) -> vc.Tensor:
    info = vc.TensorInfo(array.shape, array.dtype, quantization=vc.Quantization(1, zero_point))
    tensor = vc.allocate(info)
    tensor[...] = array
    return tensor


def products(m: int, k: int, n: int, peer: Peer) -> Iterator[Result]:
    """PyTorch always gets its fastest form: no zero points, and `b` stored as (N, K)."""
    a, b, gemm = random((m, k), np.int8), random((n, k), np.int8, seed=1), ops.GemmLowp()

    def beside_torch(name: str, left: vc.Tensor, right: vc.Tensor, zero_point: int = 0) -> Result:
        case = Case(
            name,
            lambda: (a, b),
            lambda *_: gemm(left, right),
            lambda a, b: torch._int_mm(a, b.T),
            reference=lambda a, b: (a.double() - zero_point) @ (b.double() - zero_point).T,
        )
        return measure(case, peer)

    plain = beside_torch("beside torch._int_mm", quantized(a, 0), quantized(b, 0).T)
    yield plain
    yield beside_torch("with both zero points", quantized(a, 3), quantized(b, 3).T, zero_point=3)
    yield beside_torch("with b stored as (K, N)", quantized(a, 0), quantized(b.T, 0))
    x, y = vc.asarray(random((m, k), np.float16)), vc.asarray(random((k, n), np.float16, seed=1))
    half = seconds_per_call(lambda: x @ y, vc.default_device().synchronize)
    yield plain._replace(name="beside our float16", peer_seconds=half)
