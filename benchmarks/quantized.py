"""Products of 8-bit integers, and the models that onnxruntime quantizes."""

import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnxruntime import quantization

import vkcompute as vc
from vkcompute import ops
from vkcompute._bench.harness import Case, Result, measure, random, relative_error, seconds_per_call
from vkcompute._bench.peers import Peer
from vkcompute.onnx import InferenceSession

from . import architectures
from .models import noise, sentences

SIZES = [(4096, 4096, 4096), (3000, 768, 3072)]
# One level that rounds the other way changes many more in the layers after it.
MODEL_TOLERANCE = 0.1


def groups(peer: Peer) -> Iterator[tuple[str, Iterable[Result]]]:
    for m, k, n in SIZES:
        yield f"GEMM int8, {m} x {k} x {n}", products(m, k, n, peer)
    minilm = partial(architectures.built, architectures.SentenceEncoder)
    images = noise(3, 224, 224)
    for batch in (1, 32):
        yield f"MiniLM-L6 int8, batch {batch} x 128", quantizations(minilm, sentences(batch))
        yield f"ResNet-18 int8, batch {batch}", quantizations(resnet18, images(batch))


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


def resnet18() -> torch.nn.Module:
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.resnet18()
    model(torch.randn(4, 3, 224, 224))  # else the biases are equal, and the quantizer fails
    return model.eval()


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds: dict[str, Any]) -> None:
        self._batches = iter([{name: x[:2] for name, x in feeds.items()}])

    def get_next(self) -> dict[str, Any] | None:
        return next(self._batches, None)


def quantizations(make: Callable[[], torch.nn.Module], feeds: dict[str, Any]) -> Iterator[Result]:
    """Each is checked against onnxruntime, and timed beside our run of the float32 original."""

    def timed(path: Path) -> tuple[float, float]:
        session = InferenceSession(path)
        expected = onnxruntime.InferenceSession(path).run(None, feeds)[0]
        error = relative_error(session.run(None, feeds)[0], expected)
        if not error <= MODEL_TOLERANCE:
            raise ArithmeticError(f"{path.stem}: the result is off by {error:.2g} of its norm")
        synchronize = vc.default_device().synchronize
        return seconds_per_call(lambda: session.run(None, feeds), synchronize), error

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        original = Path(folder, "float32.onnx")
        architectures.exported(
            make(), {k: x[:2] for k, x in feeds.items()}, lambda x: [0], original
        )
        float_seconds, _ = timed(original)
        for form in ("dynamic", "QDQ", "QOperator"):
            path, unsigned = Path(folder, f"{form}.onnx"), quantization.QuantType.QUInt8
            if form == "dynamic":
                quantization.quantize_dynamic(original, path, weight_type=unsigned)
            else:
                kind = quantization.QuantFormat[form]
                quantization.quantize_static(
                    original, path, Calibration(feeds), kind, activation_type=unsigned
                )
            seconds, error = timed(path)
            yield Result(f"{form}, beside our float32", seconds, float_seconds, error)
