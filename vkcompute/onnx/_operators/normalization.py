"""Normalization."""

from ... import _array as gpu
from ... import nn
from ...nn._neighbourhoods import response_normalized
from .._graph import Array, OnnxNode
from .registry import Call, checked_axis, on_axis, translates
from .signatures import Signature

_OPTIONS = {"axis": -1, "epsilon": 1e-5, "stash_type": 1}


def _affine(op: Call, x: Array, scale: Array, bias: Array, dtype: object) -> Array:
    result = x * op.widened(scale)
    return op.cast(result if bias is None else result + op.widened(bias), dtype)


@translates(  # onnxruntime writes it into older opsets too
    "LayerNormalization", signature=Signature("X Scale B?", _OPTIONS, outputs="Y Mean? InvStdDev?")
)
def layer_norm(op: Call, x: Array, scale: Array, bias: Array = None) -> list[Array]:
    axes = tuple(range(checked_axis(op["axis"], x.ndim), x.ndim))
    wide = op.widened(x)
    normalized = nn.layer_norm(wide, x.shape[axes[0] :], eps=op["epsilon"])
    results = [_affine(op, normalized, scale, bias, x.dtype)]
    if op.wants(1) or op.wants(2):
        results.append(gpu.mean(wide, axis=axes, keepdims=True))
        results.append(1 / gpu.sqrt(gpu.var(wide, axis=axes, keepdims=True) + op["epsilon"]))
    return results


@translates("RMSNormalization")
@translates(  # onnxruntime's, though it has no domain
    "SimplifiedLayerNormalization",
    signature=Signature("X scale", _OPTIONS, outputs="Y inv_std_var!"),
)
def rms_norm(op: Call, x: Array, scale: Array) -> Array:
    shape = x.shape[checked_axis(op["axis"], x.ndim) :]
    return _affine(
        op, nn.rms_norm(op.widened(x), shape, eps=op["epsilon"]), scale, None, scale.dtype
    )


@translates("InstanceNormalization", "GroupNormalization")
def group_norm(op: Call, x: Array, scale: Array, bias: Array) -> Array:
    channels = x.shape[1]
    normalized = nn.group_norm(op.widened(x), op.get("num_groups", channels), eps=op["epsilon"])
    if scale.size != channels:  # before opset 21 there is one for each group
        scale, bias = (gpu.repeat(values, channels // values.size) for values in (scale, bias))
    return _affine(op, normalized, on_axis(scale, 1, x.ndim), on_axis(bias, 1, x.ndim), x.dtype)


def _refuse_saved_statistics(node: OnnxNode) -> str | None:
    is_refused = any(node.outputs[1:]) and not node.attributes.get("training_mode")
    return "training outputs but no training_mode" if is_refused else None


@translates("BatchNormalization", refuses=_refuse_saved_statistics, keeps_weights=True)
def batch_norm(
    op: Call, x: Array, scale: Array, bias: Array, mean: Array, var: Array
) -> list[Array]:
    wide, running = op.widened(x if x.ndim > 1 else x[:, None]), []
    if op.get("training_mode"):
        axes = (0, *range(2, x.ndim))
        current = gpu.mean(wide, axis=axes), gpu.var(wide, axis=axes)
        for old, new in zip((mean, var), current, strict=True):
            running.append(op.cast(old * op["momentum"] + new * (1 - op["momentum"]), old.dtype))
        mean, var = current
    scale, bias, mean, var = (
        on_axis(op.widened(v), 1, wide.ndim) for v in (scale, bias, mean, var)
    )
    result = _affine(op, wide - mean, scale / gpu.sqrt(var + op["epsilon"]), bias, x.dtype)
    return [gpu.reshape(result, x.shape), *running]


@translates("MeanVarianceNormalization")
def mean_variance_norm(op: Call, x: Array) -> Array:
    """Its function body subtracts the squared mean from the mean square, which cancels."""
    wide, axes = op.widened(x), tuple(op["axes"])
    centred = wide - gpu.mean(wide, axis=axes, keepdims=True)
    deviation = gpu.sqrt(gpu.mean(centred * centred, axis=axes, keepdims=True))
    return op.cast(centred / (deviation + 1e-9), x.dtype)


@translates("LpNormalization")
def lp_norm(op: Call, x: Array) -> Array:
    wide = op.widened(x)
    total = gpu.sum(abs(wide) if op["p"] == 1 else wide * wide, axis=op["axis"], keepdims=True)
    norm = total if op["p"] == 1 else gpu.sqrt(total)
    return op.cast(gpu.where(norm == 0, 0, wide / norm), x.dtype)


@translates("LRN")
def local_response_norm(op: Call, x: Array) -> Array:
    size = op["size"]
    return response_normalized(x, size, (size - 1) // 2, op["alpha"], op["beta"], op["bias"])
