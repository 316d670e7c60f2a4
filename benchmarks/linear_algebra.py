"""Factorizations, beside cuSOLVER, and `einsum` beside the product that it spells."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

import vkcompute as vc
from vkcompute._bench.harness import Case, Result, random, relative_error, seconds_per_call
from vkcompute._bench.peers import Peer

SPELLED = [
    ("ij,jk->ik", [(4096, 4096)] * 2, lambda a, b: a @ b),
    ("ij,kj->ik", [(256, 256)] * 2, lambda a, b: a @ b.T),
    ("bij,bjk->bik", [(512, 128, 64), (512, 64, 128)], lambda a, b: a @ b),
    (
        "bqhd,bkhd->bhqk",
        [(8, 1024, 16, 64)] * 2,
        lambda q, k: vc.permute_dims(q, (0, 2, 1, 3)) @ vc.permute_dims(k, (0, 2, 3, 1)),
    ),
    ("ij,ij->i", [(8192, 8192)] * 2, vc.vecdot),
]


def groups(peer: Peer) -> Iterator[tuple[str, Iterable[Case | Result]]]:
    yield "einsum, beside our own product", (einsum(*case) for case in SPELLED)
    yield "Factorizations float32", factorizations(peer.library.linalg)


def factorizations(theirs: Any) -> Iterator[Case]:
    """A decomposition is multiplied out again on both sides, and must give its input."""

    def case(name: str, inputs: Callable[[], Any], call: Any, **options: Any) -> Case:
        return Case(name, inputs, partial(call, vc.linalg), partial(call, theirs), **options)

    def solve(linalg: Any, a: Any, b: Any) -> Any:
        return linalg.solve(a, b)

    def eigh(linalg: Any, a: Any) -> Any:
        values, vectors = linalg.eigh(a)
        return vectors * values @ vectors.T

    def svd(linalg: Any, a: Any) -> Any:
        u, s, vh = linalg.svd(a)
        return u * s @ vh

    def qr(linalg: Any, a: Any) -> Any:
        q, r = linalg.qr(a)
        return q @ r

    restores = {"tolerance": 2e-5, "reference": lambda a: a}
    solves = {"reference": lambda a, b: theirs.solve(a.double(), b.double())}
    yield case(
        "cholesky of 4096",
        lambda: [symmetric(4096) + 200 * np.eye(4096, dtype=np.float32)],
        lambda linalg, a: linalg.cholesky(a),
        tolerance=1e-6,
    )
    yield case("solve of 4096", partial(system, 4096), solve, tolerance=1e-4, **solves)
    yield case("10,000 solves of 16", partial(system, 16, 10_000), solve, tolerance=1e-5, **solves)
    yield case("eigh of 1024", lambda: [symmetric(1024)], eigh, **restores)
    yield case("svd of 1024", lambda: [random((1024, 1024))], svd, **restores)
    yield case("qr of 1024", lambda: [random((1024, 1024))], qr, **restores)


def symmetric(size: int) -> Any:
    a = random((size, size))
    return a + a.T


def system(size: int, *batch: int) -> list[Any]:
    """Well conditioned, but with its large elements off the diagonal, so that rows are swapped."""
    rng = np.random.default_rng(0)
    large = 3 * size**0.5 * rng.permutation(np.eye(size, dtype=np.float32))
    return [random((*batch, size, size)) + large, random((*batch, size, 1), seed=1)]


def einsum(equation: str, shapes: list[tuple[int, ...]], product: Callable[..., Any]) -> Result:
    operands = [vc.asarray(random(shape, seed=seed)) for seed, shape in enumerate(shapes)]
    calls = partial(vc.einsum, equation, *operands), partial(product, *operands)
    error = relative_error(*(call().numpy() for call in calls))
    if not error <= 1e-6:
        raise ArithmeticError(f"{equation}: the result is off by {error:.2g} of its norm")
    times = (seconds_per_call(call, vc.default_device().synchronize) for call in calls)
    return Result(f"{equation} of {' x '.join(map(str, shapes[0]))}", *times, error)
