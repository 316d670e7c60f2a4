"""Weights of a few bits, with parameters for each block. Kernels unpack them as they read."""

import math

import numpy as np

from ... import _array as gpu
from ..._array.index_positions import element_indices, positions_along
from ..._array.linear_algebra import product
from ..._base.dtypes import DType, float16, float32, is_floating, is_integer, uint8
from ..._base.integers import ceil_divide
from ..._base.layout import Shape
from ..._tensor.tensor import Tensor
from ..._tracing import record
from ...nn._packing import dtype_of_weights
from .._graph import Array, OnnxNode
from .._weights import on_gpu
from .registry import Call, along, checked_axis, translates
from .signatures import Signature

UNPACK = "vkcompute.Unpack"
"""No model has it: a load puts it in the place of a constant that it has packed."""

_BITS = (2, 4, 8)
# What bitsandbytes' codes stand for. The high bit of an FP4 is its sign.
_FP4_MAGNITUDES = np.array([0, 1 / 16, 8, 12, 4, 6, 2, 3], float32) / 12
_NF4_BELOW_ZERO = (1, 0.6961928, 0.52507305, 0.3949175, 0.28444138, 0.18477343, 0.091050036)
_NF4_ABOVE_ZERO = (0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1)
_BNB_LEVELS = (
    np.concat([_FP4_MAGNITUDES, -_FP4_MAGNITUDES]),
    np.array([*np.negative(_NF4_BELOW_ZERO), 0, *_NF4_ABOVE_ZERO], float32),
)


def in_blocks(
    codes: Tensor,
    zero_points: Tensor,
    scales: Tensor,
    axis: int,
    block: int,
    dtype: DType = float32,
) -> Tensor:
    """A weight's values. Its parameters are 0-d, or have one value for each block along `axis`."""
    axis = checked_axis(axis, codes.ndim)
    before, (size, *after) = codes.shape[:axis], codes.shape[axis:]
    if block < 1:
        raise ValueError(f"block_size must be positive: got {block}")
    blocks, block = ceil_divide(size, block), min(block, max(size, 1))

    def spread(parameter: Tensor) -> Array:
        if parameter.ndim == 0:
            return parameter
        if parameter.shape != (*before, blocks, *after):
            raise ValueError(f"its blocks need parameters of shape {(*before, blocks, *after)}")
        if size % block:
            return along(gpu.repeat(parameter, block, axis=axis), axis, slice(size))
        return gpu.expand_dims(parameter, axis=axis + 1)

    grouped = codes if size % block else gpu.reshape(codes, (*before, blocks, block, *after))
    values = record.dequantize(grouped, spread(zero_points), spread(scales), dtype)
    return gpu.reshape(values, codes.shape)


@translates(UNPACK)
def unpack(op: Call, packed: Array) -> Array:
    shape, order = op["layout"]
    codes = record.unpack(packed, op["bits"])[: math.prod(shape)]
    return gpu.permute_dims(
        gpu.reshape(codes, [shape[a] for a in order]), np.argsort(order).tolist()
    )


def _codes(name: str, packed: Array, bits: int, shape: Shape) -> Tensor:
    """From bytes of any shape, in which each row starts a byte."""
    *rows, columns = shape
    in_bytes = (*rows, ceil_divide(columns * bits, 8))
    if packed.dtype != uint8:
        raise TypeError(f"{name} must be uint8: got {packed.dtype}")
    packed = _shaped(name, packed, in_bytes)
    return record.unpack(packed, bits)[..., :columns]


def _floats(name: str, parameter: Array, shape: Shape) -> Tensor:
    if not is_floating(parameter.dtype):
        raise TypeError(f"{name} must be floats: got {parameter.dtype}")
    return _shaped(name, parameter, shape)


def _shaped(name: str, x: Array, shape: Shape) -> Tensor:
    if x.size != math.prod(shape):
        raise ValueError(f"{name} must have the size of shape {shape}: got {x.shape}")
    return gpu.reshape(on_gpu(x), shape)


def _zero_points(given: Array, bits: int, shape: Shape) -> Tensor:
    if given is None:
        return record.constant(1 << bits - 1, uint8)
    if is_floating(given.dtype):
        return _floats("zero_points", given, shape)
    return _codes("zero_points", given, bits, shape)


def _times(a: Tensor, weight: Tensor) -> Tensor:
    """The float32 product with a weight of (K, N)."""
    if not is_floating(a.dtype) or a.shape[-1:] != weight.shape[:1]:
        raise ValueError(f"A must be rows of {weight.shape[0]} floats: got {a.dtype}")
    sums = product(a[None] if a.ndim == 1 else a, weight)
    return gpu.reshape(sums, (*a.shape[:-1], weight.shape[1]))


def _other_bits(node: OnnxNode) -> str | None:
    return None if node.attributes["bits"] in _BITS else f"bits={node.attributes['bits']}"


@translates(
    "com.microsoft.MatMulNBits",
    signature=Signature(
        "A B scales zero_points? g_idx? bias?",
        {"accuracy_level": 0, "bits": 4},
        {"K": 1, "N": 1, "block_size": 1},
        fixed={"weight_prepacked": 0},
    ),
    refuses=_other_bits,
    prefers_known=(1, 2, 3, 4, 5),
    halved_dtype=float16,
    keeps_weights=True,
)
def matmul_n_bits(
    op: Call,
    a: Array,
    b: Array,
    scales: Array,
    zero_points: Array = None,
    groups: Array = None,
    bias: Array = None,
) -> Array:
    bits, depth, outputs, block = op["bits"], op["K"], op["N"], op["block_size"]
    if min(depth, outputs) < 0 or block < 1:
        raise ValueError(f"K={depth}, N={outputs} and block_size={block} must be positive")
    if b.size:
        shape, dtype = (outputs, ceil_divide(depth, block)), dtype_of_weights(a)
        codes = _codes("B", b, bits, (outputs, shape[1] * block))
        zeros, scales = _zero_points(zero_points, bits, shape), _floats("scales", scales, shape)
        if groups is None:
            weight = in_blocks(codes, zeros, scales, 1, block, dtype)[:, :depth]
        else:  # which block's parameters each k has
            groups = gpu.reshape(on_gpu(groups), (-1,))[:depth]
            zeros, scales = (gpu.take(x, groups, axis=1) if x.ndim else x for x in (zeros, scales))
            weight = record.dequantize(codes[:, :depth], zeros, scales, dtype)
        sums = _times(a, weight.T)
    else:  # a projection that the model leaves out
        sums = gpu.zeros((*a.shape[:-1], outputs))
    return op.cast(sums if bias is None else sums + _floats("bias", bias, (outputs,)), a.dtype)


@translates(
    "com.microsoft.MatMulBnb4",
    signature=Signature(
        "A B absmax",
        {"training_mode": 0, "transB": 1},
        {"K": 1, "N": 1, "block_size": 1, "quant_type": 1},
    ),
    prefers_known=(1, 2),
    halved_dtype=float16,
    keeps_weights=True,
)
def matmul_bnb4(op: Call, a: Array, b: Array, absmax: Array) -> Array:
    """Its blocks run on from row to row, and the first code of a byte is in the high bits."""
    size, block = op["N"] * op["K"], op["block_size"]
    if op["quant_type"] not in (0, 1) or min(op["N"], op["K"], block) < 1:
        raise ValueError("quant_type must be 0 or 1, and K, N and block_size positive")
    pairs = _codes("B", b, 4, (ceil_divide(size, 2), 2))
    codes = gpu.reshape(pairs[:, ::-1], (-1,))[:size]
    levels = record.gather(on_gpu(_BNB_LEVELS[op["quant_type"]]), [codes])
    scales = _floats("absmax", absmax, (ceil_divide(size, block),))
    values = in_blocks(levels, record.constant(0, float32), scales, 0, block, dtype_of_weights(a))
    weight = gpu.reshape(values, (op["N"], op["K"]))
    return op.cast(_times(a, weight.T if op["transB"] else weight), a.dtype)


@translates(
    "com.microsoft.GatherBlockQuantized",
    signature=Signature(
        "data indices scales zero_points?",
        {"bits": 4, "block_size": 128, "gather_axis": 0, "quantize_axis": 1},
    ),
    refuses=_other_bits,
    prefers_known=(0, 2, 3),
    keeps_weights=True,
)
def gather_block_quantized(
    op: Call, data: Array, indices: Array, scales: Array, zero_points: Array = None
) -> Array:
    """An index out of range gives zeros."""
    if not (data.ndim and is_integer(indices.dtype) and is_floating(scales.dtype)):
        raise TypeError("it takes data of one axis or more, integer indices and float scales")
    bits, axis = op["bits"], checked_axis(op["gather_axis"], data.ndim)
    if op.get("is_unpacked"):
        codes, zero_points = data, on_gpu(zero_points)
    else:
        codes = _codes("data", data, bits, (*data.shape[:-1], data.shape[-1] * 8 // bits))
        zero_points = _zero_points(zero_points, bits, scales.shape)
    blocks_along, block = op["quantize_axis"], op["block_size"]
    table = in_blocks(codes, zero_points, on_gpu(scales), blocks_along, block, scales.dtype)
    positions = positions_along(indices, table.shape[axis])
    return record.gather(table, element_indices(table, positions, axis))
