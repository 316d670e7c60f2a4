"""The Kompute runtime, with the direct one as its peer."""

import operator
from collections.abc import Iterable, Iterator
from importlib.util import find_spec

import vkcompute as vc
from vkcompute._bench import cases
from vkcompute._bench.harness import Case, Result, measure, random
from vkcompute._bench.peers import Peer

from . import host, models


def groups(peer: Peer) -> Iterator[tuple[str, Iterable[Result]]]:
    if find_spec("kp") is not None:
        yield "Kompute beside the direct runtime", compared(peer)


def compared(peer: Peer) -> Iterator[Result]:
    index = vc.default_device().info.index
    with vc.Device(index, runtime="kompute"):
        on_kompute = list(rows(peer))
    with vc.Device(index, runtime="direct"):
        for ours, direct in zip(on_kompute, rows(peer), strict=True):
            yield ours._replace(peer_seconds=direct.seconds)


def rows(peer: Peer) -> Iterator[Result]:
    small = Case("x + y, 256 elements", lambda: [random((256,))] * 2, operator.add, operator.add)
    gemms = [cases.gemm((4096,) * 3, dtype) for dtype in cases.TOLERANCES]
    for case in (small, cases.clamp(8192, 8192), *gemms):
        yield measure(case, peer)
    yield from host.transfers(peer)
    encoder = next(models.compare(models.minilm, models.sentences(1), "float32"))
    yield encoder._replace(name="MiniLM-L6 float32, batch 1 x 128")
