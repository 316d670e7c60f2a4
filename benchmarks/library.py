"""NumPy-style and neural-network functions."""

import operator
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

import vkcompute as vc
from vkcompute import nn
from vkcompute._bench.harness import Case, Result, random
from vkcompute._bench.peers import Peer

# ResNet-50's distinct layers: input channels, output channels, input side, kernel side, stride.
RESNET_LAYERS = [
    (3, 64, 224, 7, 2),
    *[(64, 64, 56, 1, 1), (64, 64, 56, 3, 1), (64, 256, 56, 1, 1), (256, 64, 56, 1, 1)],
    *(
        layer
        for width, side in ((128, 56), (256, 28), (512, 14))
        for layer in [
            (2 * width, width, side, 1, 1),
            (width, width, side, 3, 2),
            (width, 4 * width, side // 2, 1, 1),
            (2 * width, 4 * width, side, 1, 2),
            (4 * width, width, side // 2, 1, 1),
            (width, width, side // 2, 3, 1),
        ]
    ),
]

# Batch, heads, length, the size of a head, and whether it is causal.
ATTENTION = [(8, 16, 2048, 64, False), (1, 4, 32768, 64, False), (4, 16, 4096, 128, True)]
BINS = (256, 1 << 16, 1 << 20)


def groups(peer: Peer) -> Iterator[tuple[str, Iterable[Case | Result]]]:
    torch = peer.library
    yield "Reductions, copies and norms, 256 MiB", memory_bound(torch)
    yield "conv2d float16, ResNet-50 at batch 64", [convolution(torch, *x) for x in RESNET_LAYERS]
    yield "Other layers float16, batch 64", other_layers(torch)
    yield "Many tiny products float32", (tiny_products(side) for side in (3, 8))
    yield "Attention float16", (attention(torch, *sizes) for sizes in ATTENTION)
    yield "Scan and sort, 2**24 elements", ordered(torch)
    yield "Sums into bins, 2**24 values", (case for n in BINS for case in binned(torch, n))


def memory_bound(torch: Any) -> Iterator[Case]:
    side, functional = 8192, torch.nn.functional

    def inputs(vectors: int = 0) -> list[Any]:
        return [random((side, side)), *(random((side,), seed=1 + i) for i in range(vectors))]

    def normalize(norm: Any, x: Any, *weights: Any) -> Any:
        return norm(x, (side,), *weights)

    for ours, theirs in ((vc.sum, torch.sum), (vc.max, torch.amax)):
        for name, axis in (("all", (0, 1)), ("rows", 1), ("columns", 0)):
            yield Case(
                f"{ours.__name__} of {name}",
                inputs,
                partial(ours, axis=axis),
                partial(theirs, dim=axis),
                tolerance=1e-4,
            )
    yield Case(
        "transposed copy", inputs, lambda x: vc.reshape(x.T, (-1,)), lambda x: x.T.reshape(-1)
    )
    yield Case("broadcast add", partial(inputs, 1), operator.add, operator.add)
    for name, vectors in (("layer_norm", 2), ("rms_norm", 1)):
        ours, theirs = (partial(normalize, getattr(library, name)) for library in (nn, functional))
        yield Case(name, partial(inputs, vectors), ours, theirs, tolerance=1e-5)


def convolution(torch: Any, inputs: int, outputs: int, side: int, kernel: int, stride: int) -> Case:
    """Both sides get channels-last tensors, which is cuDNN's fastest layout too."""
    options = {"stride": stride, "padding": kernel // 2}

    def channels_first(x: Any) -> Any:
        return vc.permute_dims(x, (0, 3, 1, 2))

    return Case(
        f"{inputs} to {outputs} channels, {side}x{side}, kernel {kernel}, stride {stride}",
        lambda: [
            random((64, side, side, inputs), "f2"),
            random((outputs, kernel, kernel, inputs), "f2", seed=1),
        ],
        vc.compile(lambda x, w: nn.conv2d(channels_first(x), channels_first(w), **options)),
        lambda x, w: torch.conv2d(x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2), **options),
        tolerance=2e-3,
    )


def other_layers(torch: Any) -> Iterator[Case]:
    """Images are channels-last on both sides."""

    def layer(
        title: str, name: str, channels: int, side: int, *weight: int, **options: Any
    ) -> Case:
        ours, theirs = (getattr(library, name) for library in (nn, torch.nn.functional))
        shapes = [(64, side, side, channels), *([weight] if weight else [])]
        return Case(
            f"{title}, {channels} x {side}x{side}",
            lambda: [random(shape, "f2", seed) for seed, shape in enumerate(shapes)],
            vc.compile(lambda x, *w: ours(vc.permute_dims(x, (0, 3, 1, 2)), *w, **options)),
            lambda x, *w: theirs(x.permute(0, 3, 1, 2), *w, **options),
            tolerance=2e-3,
        )

    for size in (3, 7):
        title, weight = f"depthwise {size}x{size}", (128, 1, size, size)
        yield layer(title, "conv2d", 128, 56, *weight, padding=size // 2, groups=128)
    yield layer("32 groups 3x3", "conv2d", 128, 56, 128, 4, 3, 3, padding=1, groups=32)
    for size in (3, 4):
        title, weight = f"transposed {size}x{size}, stride 2", (128, 64, size, size)
        yield layer(title, "conv_transpose2d", 128, 28, *weight, stride=2, padding=1)
    yield layer("max pool 3x3, stride 2", "max_pool2d", 64, 112, kernel_size=3, stride=2, padding=1)
    yield layer("max pool 5x5", "max_pool2d", 256, 20, kernel_size=5, stride=1, padding=2)
    yield layer("bilinear, doubled", "interpolate", 64, 56, scale_factor=2, mode="bilinear")
    yield layer("group norm", "group_norm", 128, 56, num_groups=32)


def tiny_products(side: int) -> Case:
    return Case(
        f"2**18 of {side}x{side}",
        lambda: [random((1 << 18, side, side), seed=seed) for seed in range(2)],
        operator.matmul,
        operator.matmul,
        tolerance=1e-6,
    )


def attention(torch: Any, batch: int, heads: int, length: int, size: int, is_causal: bool) -> Case:
    ours, theirs = (
        partial(library.scaled_dot_product_attention, is_causal=is_causal)
        for library in (nn, torch.nn.functional)
    )
    sketch, info = vc.Sketch(), vc.TensorInfo((batch, heads, length, size), vc.float16)
    sketch.output(ours(*(sketch.input(info) for _ in range(3))))
    scratch = sketch.compile().auxiliary_bytes >> 20
    name = f"{batch} x {heads} heads x {length} x {size}{', causal' * is_causal}"
    return Case(
        f"{name}, {scratch} MiB of scratch",
        lambda: [random(info.shape, "f2", seed) for seed in range(3)],
        ours,
        theirs,
        tolerance=2e-3,
    )


def ordered(torch: Any) -> list[Case]:
    def inputs() -> list[Any]:
        return [random((1 << 24,))]

    return [
        Case("cumulative_sum", inputs, vc.cumulative_sum, lambda x: x.cumsum(0), tolerance=1e-4),
        Case("sort", inputs, vc.sort, lambda x: torch.sort(x, stable=True).values),
    ]


def binned(torch: Any, bins: int) -> list[Case]:
    """PyTorch adds floats atomically, so unlike ours its sums differ from run to run."""

    def labels() -> list[Any]:
        return [np.random.default_rng(0).integers(bins, size=1 << 24)]

    def add_at(x: Any, index: Any, values: Any) -> Any:
        vc.add.at(x, index, values)
        return x

    return [
        Case(f"bincount, {bins} bins", labels, vc.bincount, torch.bincount),
        Case(
            f"add.at float32, {bins} bins",
            lambda: [random((bins,), seed=1), *labels(), random((1 << 24,))],
            add_at,
            lambda x, index, values: x.index_add_(0, index, values),
            tolerance=1e-4,
            updates_inputs=True,
        ),
    ]
