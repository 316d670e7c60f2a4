"""`vkcompute check`: the main kernels run once each, and are compared with NumPy."""

import argparse
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .. import _array as gpu
from .. import nn, ops
from .._base.dtypes import float16
from .._base.errors import DeviceError, DeviceLostError, OutOfMemoryError
from .._device.device import Device, devices
from .._runtime.selection import RUNTIMES, choose_device
from .._tensor.tensor import Tensor
from .._tracing.compiled import compile


class Check(NamedTuple):
    name: str
    function: Callable[..., Tensor]
    inputs: tuple[NDArray[Any], ...]
    expected: NDArray[Any]
    tolerance: float = 0.0
    """A fraction of the largest expected value."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="an index, or part of a name (default: the best one)")
    parser.add_argument("--runtime", choices=RUNTIMES, help="default: each one that is installed")


def run(arguments: argparse.Namespace) -> int:
    passed = failed = 0
    checks = list(_checks(np.random.default_rng(0)))
    for runtime in _runtimes(arguments):
        device = Device(arguments.device, runtime=runtime)
        print(f"{device.info.name}, {device.runtime} runtime")
        for check in checks:
            fault = _fault(check, device)
            print(f"  {check.name:<34}{f'FAILED: {fault}' if fault else 'ok'}", flush=True)
            passed, failed = passed + (not fault), failed + bool(fault)
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0)


def _runtimes(arguments: argparse.Namespace) -> list[str]:
    if arguments.runtime:
        return [arguments.runtime]
    features = choose_device(devices(), arguments.device).features
    has_kompute = find_spec("kp") is not None and "portability_subset" not in features
    return list(RUNTIMES) if has_kompute else ["direct"]


def _fault(check: Check, device: Device) -> str | None:
    try:
        result = check.function(*(gpu.asarray(x, device=device) for x in check.inputs)).numpy()
    except DeviceLostError:
        raise
    except (DeviceError, OutOfMemoryError) as error:
        return str(error)
    if result.shape != check.expected.shape:
        return f"the shape is {result.shape}, not {check.expected.shape}"
    wrong = (result != check.expected) & ~(np.isnan(result) & np.isnan(check.expected))
    if check.tolerance:
        allowed = check.tolerance * np.abs(check.expected).max()
        wrong = ~(np.abs(result - check.expected) <= allowed)
    if wrong.any():
        first = f"{result[wrong][0]} for {check.expected[wrong][0]}"
        return f"{wrong.sum()} of {wrong.size} values are wrong, such as {first}"
    return None


def _checks(rng: np.random.Generator) -> Iterator[Check]:
    def normal(*shape: int, dtype: type = np.float32) -> NDArray[Any]:
        return rng.standard_normal(shape).astype(dtype)

    pixels = rng.integers(0, 256, (37, 48), np.uint8)
    yield Check("upload and download", lambda x: x, (pixels,), pixels)

    x = np.append(normal(2000), np.array([np.nan, np.inf, -np.inf], np.float32))
    yield Check("Clamp, with NaN and infinities", ops.Clamp(-0.5, 0.25), (x,), x.clip(-0.5, 0.25))

    x = np.array([1 + 2**-11, 1 + 3 * 2**-11, 65519, 1e6, -1e6], np.float32)
    rounded = np.array([1, 1 + 2**-9, 65504, np.inf, -np.inf])
    yield Check("rounding to float16", lambda x: gpu.astype(x, float16), (x,), rounded)

    integers = rng.integers(-(2**62), 2**62, 1500)
    yield Check("64-bit integers", lambda x: x * x + x, (integers,), integers * integers + integers)

    for length in (10, 1000, 70_000):
        x = 5 * normal(3, length)
        powers = np.exp(x.astype(np.float64))
        expected = powers / powers.sum(-1, keepdims=True)
        yield Check(f"Softmax, rows of {length}", ops.Softmax(), (x,), expected, 1e-5)

    for dtype, tolerance in ((np.float32, 1e-5), (np.float16, 1e-3)):
        for m, k, n in ((130, 96, 150), (1, 300, 70), (20, 5000, 24)):
            a, b, c = (normal(*shape, dtype=dtype) for shape in ((m, k), (k, n), (n,)))
            expected = 0.5 * (a.astype(np.float64) @ b) + c
            name = f"Gemm, {dtype.__name__}, {m} x {k} x {n}"
            yield Check(name, ops.Gemm(alpha=0.5), (a, b, c), expected, tolerance)

    strips = pixels.reshape(37, 3, 16).transpose(1, 0, 2).reshape(3, -1)
    yield Check("Transpose1xW", ops.Transpose1xW(), (pixels,), strips)
    strips = np.pad(pixels, ((0, 3), (0, 0))).reshape(10, 4, 48).mT.reshape(10, -1)
    yield Check("Interleave4x4", ops.Interleave4x4(), (pixels,), strips)

    indices = np.array([5, 36, 37, -1, 0], np.int32)
    rows = np.stack([pixels[5], pixels[36], 0 * pixels[0], 0 * pixels[0], pixels[0]])
    yield Check("Gather", ops.Gather(axis=0), (pixels, indices), rows)

    total = rng.integers(-32768, 32768, pixels.shape, np.int16)
    expected = np.minimum(total + (pixels.astype(int) ** 2 >> 1), 32767)
    squared = ops.AccumulateSquared(shift=1)
    yield Check("AccumulateSquared", lambda x, y: squared(x, out=y), (pixels, total), expected)

    x, y = normal(50, 70), normal(70)
    fused = compile(lambda x, y: gpu.tanh(x * y + x) * y)
    yield Check("a fused chain", fused, (x, y), np.tanh(x * y.astype(np.float64) + x) * y, 1e-5)

    integers = rng.integers(-1000, 1000, 20_000, np.int32)
    yield Check("sum", gpu.sum, (integers,), np.asarray(integers.sum()))
    yield Check("cumulative_sum", gpu.cumulative_sum, (integers,), integers.cumsum())
    yield Check("sort", gpu.sort, (integers,), np.sort(integers))

    x = np.array([0.5, 100, 1e7, -3e38], np.float32)
    yield Check("sin of large angles", gpu.sin, (x,), np.sin(x.astype(np.float64)), 1e-6)

    x = normal(5, 768) + 100
    centred = x - x.mean(-1, np.float64, keepdims=True)
    expected = centred / np.sqrt(centred.var(-1, keepdims=True) + 1e-5)
    yield Check("layer_norm", lambda x: nn.layer_norm(x, 768), (x,), expected, 1e-5)

    for dtype, tolerance in ((np.float32, 1e-5), (np.float16, 3e-3)):
        x, weight = normal(2, 16, 12, 12, dtype=dtype), normal(32, 16, 3, 3, dtype=dtype)
        windows = sliding_window_view(x.astype(np.float64), (3, 3), axis=(2, 3))
        expected = np.einsum("ncyxij,ocij->noyx", windows, weight)
        yield Check(f"conv2d, {dtype.__name__}", nn.conv2d, (x, weight), expected, tolerance)

        query, key, value = (normal(1, 2, 100, 64, dtype=dtype) for _ in range(3))
        powers = np.exp(query.astype(np.float64) @ key.mT / 8)
        expected = powers / powers.sum(-1, keepdims=True) @ value
        name, attend = f"attention, {dtype.__name__}", nn.scaled_dot_product_attention
        yield Check(name, attend, (query, key, value), expected, tolerance)
