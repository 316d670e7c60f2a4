"""Folding a batch norm into the layer before it."""

from .._array.manipulation import moveaxis
from .._array.promotion import as_floats, filled
from .._base.dtypes import float32
from .._base.errors import ValidationError
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._normalization import batch_norm

__all__ = ["fuse_conv_bn_weights"]


@traced
def fuse_conv_bn_weights(
    conv_w: Tensor,
    conv_b: Tensor | None,
    bn_rm: Tensor,
    bn_rv: Tensor,
    bn_eps: float = 1e-5,
    bn_w: Tensor | None = None,
    bn_b: Tensor | None = None,
    transpose: bool = False,
) -> tuple[Tensor, Tensor]:
    """The weight and bias of a convolution or linear layer that includes the batch norm after it.

    With `transpose`, the outputs are the weight's second axis, as in `conv_transpose2d`.
    """
    weight, axis = as_floats("fuse_conv_bn_weights", conv_w), int(transpose)
    if weight.ndim < 2:
        raise ValidationError(f"fuse_conv_bn_weights: conv_w needs 2 dimensions: {weight.shape}")
    zeros = filled((weight.shape[axis],), 0, float32)
    bias = zeros if conv_b is None else as_floats("fuse_conv_bn_weights", conv_b)
    if bias.shape != zeros.shape:
        raise ValidationError(
            f"fuse_conv_bn_weights: conv_b must have shape {zeros.shape}: got {bias.shape}"
        )
    scaled = batch_norm(moveaxis(weight, axis, 1), zeros, bn_rv, bn_w, eps=bn_eps)
    shifted = batch_norm(bias[None], bn_rm, bn_rv, bn_w, bn_b, eps=bn_eps)[0]
    return moveaxis(scaled, 1, axis), record.cast(shifted, weight.dtype)
