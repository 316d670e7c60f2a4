"""Work that reaches every shader, at sizes that get the largest tiles. Only its plans are used."""

from collections.abc import Callable
from functools import partial

import vkcompute as vc
from vkcompute import fft, linalg, nn, ops
from vkcompute._hooks.shader import transfer_shader
from vkcompute._runtime.interface import Binding, Dispatch

Case = Callable[[], object]


def on(function: Callable[..., object], *shapes: tuple[int, ...], dtype=vc.float32) -> Case:
    return lambda: function(*(vc.empty(shape, dtype=dtype) for shape in shapes))


def in_floats(name: str, function: Callable[..., object], *shapes: tuple[int, ...]) -> dict:
    return {
        f"{name} f32": on(function, *shapes),
        f"{name} f16": on(function, *shapes, dtype=vc.float16),
    }


@vc.compile
def gated(x, y, bias):
    return nn.gelu(x + bias) * vc.tanh(y)


@vc.compile
def dense(x, weight, bias):
    return nn.gelu(nn.linear(x, weight, bias))


@vc.compile
def convolved(x, weight, bias, **options):
    return nn.relu(nn.conv2d(x, weight, bias, padding=weight.shape[-1] // 2, **options))


@vc.compile
def residual_norm(x, residual, weight, bias):
    return nn.layer_norm(x + residual, weight.shape, weight, bias)


def packed(rows: int, bits: int) -> None:
    half = partial(vc.empty, dtype=vc.float16)
    words = vc.empty((4096, 4096 * bits // 32), dtype=vc.uint32)
    dense(half((rows, 4096)), nn.PackedWeight(words, half((4096, 128)), bits), half(4096))


def byte_product() -> None:
    info = vc.TensorInfo((2048, 2048), vc.int8, quantization=vc.Quantization(0.5, 3))
    ops.GemmLowp()(vc.allocate(info), vc.allocate(info).T)


def recurrent(layer: Callable[..., object], gates: int) -> Case:
    weights = [(gates * 256, 256)] * 2 + [(gates * 256,)] * 2
    return on(lambda x, *parameters: layer(x, None, parameters), (100, 8, 256), *weights)


def transfer() -> None:
    """Kompute's runtime queues this one by itself."""
    bindings = (Binding(0, writes=False), Binding(1, writes=True))
    dispatch = Dispatch(transfer_shader(), bindings, bytes(12), (1, 1, 1))
    vc.default_device()._runtime.prepare([dispatch])([])


attend = nn.scaled_dot_product_attention
causal = partial(attend, is_causal=True)
grouped = partial(attend, enable_gqa=True)

MAIN: dict[str, Case] = {
    **in_floats("matmul", vc.matmul, (4096, 4096), (4096, 4096)),
    **in_floats("linear gelu", dense, (4096, 768), (3072, 768), (3072,)),
    "matmul int8": byte_product,
    "matvec f16": on(dense, (1, 4096), (4096, 4096), (4096,), dtype=vc.float16),
    **in_floats("vecmat", vc.matmul, (4096,), (4096, 4096)),
    "matvec 4-bit": partial(packed, rows=1, bits=4),
    **in_floats("conv 3x3", convolved, (8, 128, 56, 56), (128, 128, 3, 3), (128,)),
    **in_floats("attention 64", attend, *[(2, 16, 2048, 64)] * 3),
    **in_floats("attention 128", attend, *[(1, 16, 2048, 128)] * 3),
    "attention decoding f16": on(
        grouped, (1, 32, 1, 128), *[(1, 8, 4096, 128)] * 2, dtype=vc.float16
    ),
    "softmax 32000 f32": on(nn.softmax, (256, 32000)),
    "layer norm 4096 f16": on(residual_norm, *[(512, 4096)] * 2, *[(4096,)] * 2, dtype=vc.float16),
    "sum rows": on(partial(vc.sum, axis=1), (4096, 4096)),
    "map f32": on(gated, (4096, 1024), (4096, 1024), (1024,)),
}
"""What models spend their time in."""

CASES: dict[str, Case] = MAIN | {
    "matmul small f32": on(dense, (128, 384), (1536, 384), (1536,)),
    "matmul small f16": on(dense, (128, 1536), (384, 1536), (384,), dtype=vc.float16),
    "matmul deep f32": on(vc.matmul, (64, 65536), (65536, 64)),
    "matmul odd f16": on(vc.matmul, (1429, 923), (923, 1871), dtype=vc.float16),
    "matmul 4-bit": partial(packed, rows=512, bits=4),
    "matvec f32": on(dense, (1, 4096), (4096, 4096), (4096,)),
    "matvec 8-bit": partial(packed, rows=1, bits=8),
    **in_floats("conv 1x1", convolved, (8, 256, 56, 56), (64, 256, 1, 1), (64,)),
    **in_floats("conv narrow", convolved, (1, 160, 256, 256), (32, 160, 3, 3), (32,)),
    **in_floats(
        "conv depthwise", partial(convolved, groups=96), (8, 96, 56, 56), (96, 1, 3, 3), (96,)
    ),
    "attention masked 64 f16": on(attend, *[(8, 16, 512, 64)] * 3, (512, 512), dtype=vc.float16),
    "attention masked 128 f16": on(attend, *[(8, 8, 512, 128)] * 3, (512, 512), dtype=vc.float16),
    "attention causal 64 f32": on(causal, *[(2, 16, 2048, 64)] * 3),
    "attention causal 128 f16": on(causal, *[(1, 16, 2048, 128)] * 3, dtype=vc.float16),
    "attention decoding f32": on(attend, (1, 12, 1, 64), *[(1, 12, 1024, 64)] * 2),
    **in_floats("softmax 1000", nn.softmax, (4096, 1000)),
    **in_floats("softmax 8192", nn.softmax, (512, 8192)),
    "log softmax 24573": on(nn.log_softmax, (256, 24573)),
    "log softmax 49149": on(nn.log_softmax, (256, 49149)),
    "softmax 32000 f16": on(nn.softmax, (256, 32000), dtype=vc.float16),
    "log softmax 50257": on(nn.log_softmax, (256, 50257)),
    "softmax columns": on(partial(nn.softmax, axis=0), (16384, 64)),
    "softmax 151936": on(nn.softmax, (1, 151936)),
    "layer norm 768 f32": on(residual_norm, *[(4096, 768)] * 2, *[(768,)] * 2),
    "layer norm 16384 f32": on(residual_norm, *[(256, 16384)] * 2, *[(16384,)] * 2),
    "sum columns": on(partial(vc.sum, axis=0), (4096, 4096), dtype=vc.float16),
    "variance": on(vc.var, (1 << 24,)),
    "argmax": on(partial(vc.argmax, axis=1), (8, 151936)),
    "max pool": on(partial(nn.max_pool2d, kernel_size=3, stride=2), (8, 64, 112, 112)),
    "scan": on(vc.cumulative_sum, (1 << 24,)),
    "scan int64": on(partial(vc.cumulative_sum, axis=1), (512, 4096), dtype=vc.int64),
    "map f16": on(gated, (4096, 1024), (4096, 1024), (1024,), dtype=vc.float16),
    "transpose": on(lambda x: x.T.copy(), (4096, 4096)),
    "transfer": transfer,
    "sort": on(vc.sort, (1 << 22,)),
    "argsort int64": on(vc.argsort, (1 << 22,), dtype=vc.int64),
    "sort by merging": on(vc.sort, (1 << 16,)),
    "argsort int64 by radix": on(vc.argsort, (10**7,), dtype=vc.int64),
    "topk": on(partial(nn.topk, k=50), (8, 151936)),
    "searchsorted": on(vc.searchsorted, (1 << 20,), (1 << 20,)),
    "fft 4096": on(fft.fft, (1024, 4096), dtype=vc.complex64),
    "fft 2**20": on(fft.fft, (4, 1 << 20), dtype=vc.complex64),
    "fft 1001": on(fft.fft, (1024, 1001), dtype=vc.complex64),
    "fft columns": on(partial(fft.fft, axis=0), (240, 320), dtype=vc.complex64),
    "rfft 400": on(fft.rfft, (3000, 400)),
    "solve": on(linalg.solve, (32, 32), (32, 32)),
    "solve complex": on(linalg.solve, (32, 32), (32, 32), dtype=vc.complex64),
    "determinant": on(linalg.det, (132, 132)),
    "determinant complex": on(linalg.det, (132, 132), dtype=vc.complex64),
    "cholesky": on(linalg.cholesky, (64, 64)),
    "cholesky complex": on(linalg.cholesky, (32, 32), dtype=vc.complex64),
    "qr small": on(partial(linalg.qr, mode="r"), (1000, 32, 32)),
    "qr": on(partial(linalg.qr, mode="r"), (2048, 32)),
    "qr complex": on(partial(linalg.qr, mode="r"), (2048, 32), dtype=vc.complex64),
    "eigh": on(linalg.eigh, (48, 48)),
    "eigvals": on(vc.compile(linalg.eigvals), (16, 16)),
    "lstm": recurrent(nn.lstm, gates=4),
    "gru": recurrent(nn.gru, gates=3),
    "nms": on(partial(nn.nms, iou_threshold=0.5), (1000, 4), (1000,)),
    "roi align": on(partial(nn.roi_align, output_size=7), (1, 256, 200, 200), (1000, 5)),
}
