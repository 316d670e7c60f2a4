"""Fused chains, fused epilogues, and replay."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import vkcompute as vc
from vkcompute import nn
from vkcompute._bench import cases
from vkcompute._bench.harness import Case, Result, measure, random
from vkcompute._bench.peers import Peer

REPLAYED_DISPATCHES = 1000


def groups(peer: Peer) -> Iterator[tuple[str, Iterable[Case | Result]]]:
    yield "Fused element-wise chain", chain(peer)
    yield "GEMM with bias and GELU, beside our GEMM alone", epilogues(peer)
    yield "Replay, for each step, beside two eager calls", replay(peer)


def dispatch_count(case: Case) -> int:
    tensors = [vc.asarray(x) for x in case.inputs()]
    with vc.profile() as profile:
        case.ours(*tensors)
    return len(profile.records)


def chain(peer: Peer) -> Iterator[Case]:
    torch = peer.library

    def theirs(x: Any, y: Any) -> Any:
        return (torch.tanh(x * y + x) * torch.sigmoid(y) + x).clamp(-1, 2).square()

    case = Case(
        "",
        lambda: [random((1 << 27,), seed=seed) for seed in range(2)],
        vc.compile(lambda x, y: vc.square(vc.clip(vc.tanh(x * y + x) * nn.sigmoid(y) + x, -1, 2))),
        theirs,
        tolerance=1e-6,
    )
    name = f"512 MiB inputs, {dispatch_count(case)} dispatch"
    yield replace(case, name=f"{name}, beside eager")
    yield replace(case, name=f"{name}, beside torch.compile", theirs=torch.compile(theirs))


def epilogues(peer: Peer) -> Iterator[Result]:
    for dtype, tolerance in cases.TOLERANCES.items():
        alone = cases.gemm((4096,) * 3, dtype)
        fused = Case(
            "",
            lambda alone=alone, dtype=dtype: [*alone.inputs(), random((4096,), dtype, seed=2)],
            vc.compile(lambda a, b, bias: nn.gelu(a @ b + bias)),
            lambda a, b, bias: peer.library.nn.functional.gelu(a @ b + bias),
            tolerance,
        )
        yield measure(fused, peer)._replace(
            name=f"{dtype} 4096x4096x4096, {dispatch_count(fused)} dispatch",
            peer_seconds=measure(alone, peer).seconds,
        )


def replay(peer: Peer) -> Iterator[Result]:
    def repeated(x: Any, softmax: Any) -> Any:
        for _ in range(REPLAYED_DISPATCHES):
            x = x - softmax(x, -1)
        return x

    case = Case(
        f"{REPLAYED_DISPATCHES} times x - softmax(x), 4x64",
        lambda: [random((4, 64))],
        vc.compile(lambda x: repeated(x, nn.softmax)),
        lambda x: repeated(x, peer.library.softmax),
        tolerance=1e-4,
    )
    count, result = dispatch_count(case), measure(case, peer)
    assert count == REPLAYED_DISPATCHES
    yield result._replace(seconds=result.seconds / count, peer_seconds=result.peer_seconds / count)
