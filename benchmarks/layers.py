"""Recurrent layers, scatters and resampling, beside PyTorch's."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

import vkcompute as vc
from vkcompute import nn
from vkcompute._bench.harness import Case, Result, random
from vkcompute._bench.peers import Peer


def groups(peer: Peer) -> Iterator[tuple[str, Iterable[Case | Result]]]:
    torch = peer.library
    layers = [("lstm", 1, 128), ("lstm", 1, 256), ("lstm", 64, 512), ("gru", 1, 256)]
    yield "Recurrent layers, 500 steps", (recurrent(peer, *layer) for layer in layers)
    yield "Scatters", (sums_of_rows(torch, *sizes) for sizes in [(1 << 22, 1), (1 << 18, 128)])
    yield "Resampling", (resampling(torch, *case) for case in [(1024, False), (224, True)])


def recurrent(peer: Peer, name: str, batch: int, units: int) -> Case:
    module = getattr(peer.library.nn, name.upper())(units, units).requires_grad_(False)
    params = [vc.asarray(x.numpy()) for x in module.parameters()]
    module.to(peer.upload(np.zeros(1)).device)
    layer = vc.compile(lambda x: getattr(nn, name)(x, None, params)[0])
    return Case(
        f"{name} of {units} units, batch {batch}",
        lambda: [random((500, batch, units))],
        layer,
        lambda x: module(x)[0],
        tolerance=1e-5,
    )


def sums_of_rows(torch: Any, count: int, width: int) -> Case:
    """PyTorch adds with atomics, in an order that changes from run to run."""
    places = count // 16
    index = np.random.default_rng(0).integers(places, size=count)
    return Case(
        f"index_add of {count} rows of {width}",
        lambda: [random((places, width)), index, random((count, width), seed=1)],
        lambda x, index, rows: nn.index_add(x, 0, index, rows),
        lambda x, index, rows: torch.index_add(x, 0, index, rows),
        tolerance=1e-6,
    )


def resampling(torch: Any, size: int, antialias: bool) -> Case:
    options: dict[str, Any] = {"size": size, "mode": "bicubic", "antialias": antialias}
    return Case(
        f"bicubic, 16 x 3 x 512 x 512 to {size}{', antialiased' * antialias}",
        lambda: [random((16, 3, 512, 512))],
        lambda x: nn.interpolate(x, **options),
        lambda x: torch.nn.functional.interpolate(x, **options),
        tolerance=1e-4,
    )
