"""NumPy-style and neural-network functions."""

import operator
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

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


def groups(peer: Peer) -> Iterator[tuple[str, Iterable[Case | Result]]]:
    torch = peer.library
    yield "Reductions, copies and norms, 256 MiB", memory_bound(torch)
    yield "conv2d float16, ResNet-50 at batch 64", [convolution(torch, *x) for x in RESNET_LAYERS]
    yield "Attention float16", (attention(torch, *s) for s in [(8, 16, 2048), (1, 4, 32768)])
    yield "Scan and sort, 2**24 elements", ordered(torch)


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


def attention(torch: Any, batch: int, heads: int, length: int) -> Case:
    sketch, info = vc.Sketch(), vc.TensorInfo((batch, heads, length, 64), vc.float16)
    sketch.output(nn.scaled_dot_product_attention(*(sketch.input(info) for _ in range(3))))
    scratch = sketch.compile().auxiliary_bytes >> 20
    return Case(
        f"{batch} x {heads} heads x {length} x 64, {scratch} MiB of scratch",
        lambda: [random((batch, heads, length, 64), "f2", seed) for seed in range(3)],
        nn.scaled_dot_product_attention,
        torch.nn.functional.scaled_dot_product_attention,
        tolerance=2e-3,
    )


def ordered(torch: Any) -> list[Case]:
    def inputs() -> list[Any]:
        return [random((1 << 24,))]

    return [
        Case("cumulative_sum", inputs, vc.cumulative_sum, lambda x: x.cumsum(0), tolerance=1e-4),
        Case("sort", inputs, vc.sort, lambda x: torch.sort(x, stable=True).values),
    ]
