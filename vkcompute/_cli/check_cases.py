"""What `vkcompute check` computes: something on each kernel, with NumPy's answer beside it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .. import _array as gpu
from .. import fft, linalg, nn, ops
from .._base.dtypes import float16, int8
from .._tensor.tensor import Tensor
from .._tracing.compiled import compile

Array = NDArray[Any]


class Check(NamedTuple):
    name: str
    function: Callable[..., Tensor]
    inputs: tuple[Array, ...]
    expected: Array
    tolerance: float = 0.0
    """A fraction of the largest expected value."""


def all_checks() -> Iterator[Check]:
    """The simplest come first, so the first failure says the most."""
    rng = np.random.default_rng(0)
    for family in (
        _elements,
        _rearrangements,
        _reductions,
        _normalizations,
        _products,
        _quantized_products,
        _convolutions,
        _attention,
        _transforms,
        _factorizations,
        _recurrence,
        _detection,
    ):
        yield from family(rng)


def _normal(rng: np.random.Generator, *shape: int, dtype: type = np.float32) -> Array:
    return rng.standard_normal(shape).astype(dtype)


def _softmax(x: Array) -> Array:
    powers = np.exp(x.astype(np.float64))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def _elements(rng: np.random.Generator) -> Iterator[Check]:
    pixels = rng.integers(0, 256, (37, 48), np.uint8)
    yield Check("upload and download", lambda x: x, (pixels,), pixels)

    x = np.append(_normal(rng, 2000), np.array([np.nan, np.inf, -np.inf], np.float32))
    yield Check("Clamp, with NaN and infinities", ops.Clamp(-0.5, 0.25), (x,), x.clip(-0.5, 0.25))

    x = np.array([1 + 2**-11, 1 + 3 * 2**-11, 65519, 1e6, -1e6], np.float32)
    rounded = np.array([1, 1 + 2**-9, 65504, np.inf, -np.inf])
    yield Check("rounding to float16", lambda x: gpu.astype(x, float16), (x,), rounded)

    integers = rng.integers(-(2**62), 2**62, 1500)
    yield Check("64-bit integers", lambda x: x * x + x, (integers,), integers * integers + integers)

    x = np.array([0.5, 100, 1e7, -3e38], np.float32)
    yield Check("sin of large angles", gpu.sin, (x,), np.sin(x.astype(np.float64)), 1e-6)

    total = rng.integers(-32768, 32768, pixels.shape, np.int16)
    expected = np.minimum(total + (pixels.astype(int) ** 2 >> 1), 32767)
    squared = ops.AccumulateSquared(shift=1)
    yield Check("AccumulateSquared", lambda x, y: squared(x, out=y), (pixels, total), expected)

    x, y = _normal(rng, 50, 70), _normal(rng, 70)
    fused = compile(lambda x, y: gpu.tanh(x * y + x) * y)
    yield Check("a fused chain", fused, (x, y), np.tanh(x * y.astype(np.float64) + x) * y, 1e-5)


def _rearrangements(rng: np.random.Generator) -> Iterator[Check]:
    pixels = rng.integers(0, 256, (37, 48), np.uint8)
    strips = pixels.reshape(37, 3, 16).transpose(1, 0, 2).reshape(3, -1)
    yield Check("Transpose1xW", ops.Transpose1xW(), (pixels,), strips)
    strips = np.pad(pixels, ((0, 3), (0, 0))).reshape(10, 4, 48).mT.reshape(10, -1)
    yield Check("Interleave4x4", ops.Interleave4x4(), (pixels,), strips)

    indices = np.array([5, 36, 37, -1, 0], np.int32)
    rows = np.stack([pixels[5], pixels[36], 0 * pixels[0], 0 * pixels[0], pixels[0]])
    yield Check("Gather", ops.Gather(axis=0), (pixels, indices), rows)


def _reductions(rng: np.random.Generator) -> Iterator[Check]:
    integers = rng.integers(-1000, 1000, 20_000, np.int32)
    ordered = np.sort(integers)
    yield Check("sum", gpu.sum, (integers,), np.asarray(integers.sum()))
    yield Check("cumulative_sum", gpu.cumulative_sum, (integers,), integers.cumsum())
    yield Check("sort", gpu.sort, (integers,), ordered)
    many = rng.integers(-(2**31), 2**31, 200_000, np.int32)
    yield Check("long sort", gpu.sort, (many,), np.sort(many))
    places = np.searchsorted(ordered, integers)
    yield Check("searchsorted", gpu.searchsorted, (ordered, integers), places)


def _normalizations(rng: np.random.Generator) -> Iterator[Check]:
    for length in (10, 1000, 70_000):
        x = 5 * _normal(rng, 3, length)
        x[0, : length // 2] = x[1, ::3] = -np.inf
        yield Check(f"Softmax, masked rows of {length}", ops.Softmax(), (x,), _softmax(x), 1e-5)

    x = _normal(rng, 5, 768) + 100
    centred = x - x.mean(-1, np.float64, keepdims=True)
    expected = centred / np.sqrt(centred.var(-1, keepdims=True) + 1e-5)
    yield Check("layer_norm", lambda x: nn.layer_norm(x, 768), (x,), expected, 1e-5)


def _products(rng: np.random.Generator) -> Iterator[Check]:
    # The last is wide enough for the large tiles that real work gets.
    sizes = ((130, 96, 150), (1, 300, 70), (70, 300, 1), (20, 5000, 24), (2048, 128, 1024))
    for dtype, tolerance in ((np.float32, 1e-5), (np.float16, 1e-3)):
        for m, k, n in sizes:
            a, b, c = (_normal(rng, *shape, dtype=dtype) for shape in ((m, k), (k, n), (n,)))
            expected = 0.5 * (a.astype(np.float64) @ b) + c
            name = f"Gemm, {dtype.__name__}, {m} x {k} x {n}"
            yield Check(name, ops.Gemm(alpha=0.5), (a, b, c), expected, tolerance)


def _quantized_products(rng: np.random.Generator) -> Iterator[Check]:
    def in_bytes(a: Tensor, b: Tensor) -> Tensor:
        return ops.GemmLowp()(nn.quantize(a, 1.0, 100), nn.quantize(b, 1.0, 0, int8).mT)

    a, b = rng.integers(-100, 156, (130, 96)), rng.integers(-128, 128, (150, 96))
    yield Check("GemmLowp", in_bytes, (a.astype(np.float32), b.astype(np.float32)), a @ b.T)

    def with_packed(x: Tensor, words: Tensor, scales: Tensor) -> Tensor:
        return nn.linear(x, nn.PackedWeight(words, scales, bits=4))

    codes, scales = rng.integers(0, 16, (96, 256), np.uint8), _normal(rng, 96, 8, dtype=np.float16)
    words = (codes[:, ::2] | codes[:, 1::2] << 4).view(np.uint32)
    weight = (codes - 8.0) * scales.repeat(32, axis=1)
    for rows in (1, 70):
        x = _normal(rng, rows, 256, dtype=np.float16)
        name = f"4-bit weights, {rows} x 256 x 96"
        yield Check(name, with_packed, (x, words, scales), x @ weight.T, 2e-3)


def _convolutions(rng: np.random.Generator) -> Iterator[Check]:
    for dtype, tolerance in ((np.float32, 1e-5), (np.float16, 3e-3)):
        x = _normal(rng, 2, 16, 12, 12, dtype=dtype)
        weight = _normal(rng, 32, 16, 3, 3, dtype=dtype)
        windows = sliding_window_view(x.astype(np.float64), (3, 3), axis=(2, 3))
        expected = np.einsum("ncyxij,ocij->noyx", windows, weight)
        yield Check(f"conv2d, {dtype.__name__}", nn.conv2d, (x, weight), expected, tolerance)

    weight = _normal(rng, 16, 1, 3, 3, dtype=np.float16)
    expected = np.einsum("ncyxij,cij->ncyx", windows, weight[:, 0])
    yield Check("conv2d, depthwise", partial(nn.conv2d, groups=16), (x, weight), expected, 3e-3)


def _attention(rng: np.random.Generator) -> Iterator[Check]:
    for name, queries, keys, dtype, tolerance in (
        ("attention, float32", 100, 100, np.float32, 1e-5),
        ("attention, float16", 100, 100, np.float16, 3e-3),
        ("attention, one query", 1, 3000, np.float16, 3e-3),
    ):
        query, key, value = (_normal(rng, 1, 2, n, 64, dtype=dtype) for n in (queries, keys, keys))
        # Whole blocks of keys are hidden, and single ones.
        is_hidden = (np.arange(keys) < keys * 2 // 3) | (rng.random((queries, keys)) < 0.2)
        mask: Array = np.where(is_hidden, -np.inf, 0).astype(dtype)
        expected = _softmax(query.astype(np.float64) @ key.mT / 8 + mask) @ value
        attend, inputs = nn.scaled_dot_product_attention, (query, key, value, mask)
        yield Check(f"{name}, masked", attend, inputs, expected, tolerance)


def _transforms(rng: np.random.Generator) -> Iterator[Check]:
    x = _normal(rng, 3, 2 * 240).view(np.complex64)
    yield Check("fft", fft.fft, (x,), np.fft.fft(x.astype(np.complex128)), 1e-5)


def _factorizations(rng: np.random.Generator) -> Iterator[Check]:
    square, b = _normal(rng, 12, 12), _normal(rng, 12, 3)
    positive = square @ square.T + 12 * np.eye(12, dtype=np.float32)
    rolled = np.roll(positive, 1, axis=0)  # its rows must be exchanged
    exact = positive.astype(np.float64)
    eigenvalues = np.linalg.eigvalsh(exact)
    solution = np.linalg.solve(rolled.astype(np.float64), b)
    yield Check("solve", linalg.solve, (rolled, b), solution, 1e-5)
    yield Check("cholesky", linalg.cholesky, (positive,), np.linalg.cholesky(exact), 1e-5)
    triangle = np.abs(np.linalg.qr(exact).R)
    yield Check("qr", lambda x: gpu.abs(linalg.qr(x, mode="r")), (positive,), triangle, 1e-5)
    yield Check("svdvals", linalg.svdvals, (positive,), eigenvalues[::-1], 1e-5)
    scales = np.exp2(np.arange(12, dtype=np.float32) % 2)
    similar = positive * scales / scales[:, None]  # no longer symmetric
    yield Check(
        "eigvals", lambda x: gpu.sort(gpu.real(linalg.eigvals(x))), (similar,), eigenvalues, 1e-4
    )


def _recurrence(rng: np.random.Generator) -> Iterator[Check]:
    def network(x: Tensor, initial: Tensor, *weights: Tensor) -> Tensor:
        return nn.rnn_tanh(x, initial, weights, has_biases=False)[0]

    x, initial = _normal(rng, 9, 2, 32), _normal(rng, 1, 2, 32)
    of_input, of_state = _normal(rng, 2, 32, 32) / 8
    states = [initial[0].astype(np.float64)]
    for step in x.astype(np.float64):
        states.append(np.tanh(step @ of_input.T + states[-1] @ of_state.T))
    yield Check("rnn_tanh", network, (x, initial, of_input, of_state), np.stack(states[1:]), 1e-5)


def _detection(rng: np.random.Generator) -> Iterator[Check]:
    # Squares in a row, of which only neighbours overlap by over a half: every second one stays.
    rank = rng.permutation(100).astype(np.float32)
    boxes = np.stack([rank, 0 * rank, rank + 4, 0 * rank + 4], axis=1)
    kept = np.argsort(rank)[::2]
    yield Check("nms", partial(nn.nms, iou_threshold=0.5), (boxes, -rank), kept)

    # Each sample falls on a pixel, so a bin is the mean of four.
    x, box = _normal(rng, 1, 3, 12, 12), np.array([[0, 2, 4, 10, 12]], np.float32)
    means = x[..., 4:, 2:10].reshape(1, 3, 4, 2, 4, 2).mean((3, 5), np.float64)
    yield Check(
        "roi_align", partial(nn.roi_align, output_size=4, aligned=True), (x, box), means, 1e-5
    )
