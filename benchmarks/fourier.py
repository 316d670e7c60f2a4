"""Fourier transforms, beside cuFFT."""

from collections.abc import Iterable, Iterator
from typing import Any

import vkcompute as vc
from vkcompute._bench.harness import Case, Result, random
from vkcompute._bench.peers import Peer


def groups(peer: Peer) -> Iterator[tuple[str, Iterable[Case | Result]]]:
    torch = peer.library
    powers = [("fft", (1 << 20,)), ("fft2", (4096, 4096)), ("fft", (65536, 1024))]
    yield "FFT, powers of two", (transform(torch, *case) for case in powers)
    primes = [(1_000_003,), (16384, 1009)]
    yield "FFT, prime lengths", (transform(torch, "fft", shape) for shape in primes)
    others = [("fft", (16384, 1000)), ("fft", (1 << 20, 16)), ("rfft", (65536, 400))]
    yield "FFT, other rows", (transform(torch, *case) for case in others)


def transform(torch: Any, name: str, shape: tuple[int, ...]) -> Case:
    return Case(
        f"{name} of {' x '.join(map(str, shape))}",
        lambda: [random(shape, "f4" if name.startswith("r") else "c8")],
        getattr(vc.fft, name),
        getattr(torch.fft, name),
        tolerance=2e-6,
    )
