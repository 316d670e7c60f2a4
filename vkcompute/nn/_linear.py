"""The fully connected layer."""

from .._array.byte_products import byte_product
from .._array.levels import parameters_of
from .._array.linear_algebra import product
from .._array.manipulation import reshape
from .._array.promotion import as_floats, as_tensor, promote
from .._base.dtypes import float32, is_floating
from .._base.errors import ValidationError
from .._base.layout import broadcasts_to
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._packing import PackedWeight, dtype_of_weights, unpacked
from ._quantized_layers import multiply_as_bytes, real_operands, scaled_sums

__all__ = ["linear"]


@traced
def linear(input: Tensor, weight: Tensor | PackedWeight, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias` in one kernel, rounded once. `weight` is (outputs, inputs).

    Quantized operands count with their scales, and the result is then float32. With a packed
    weight, it has the input's dtype.
    """
    if isinstance(weight, PackedWeight):
        real_input, bias = real_operands("linear", input, bias)
        x = as_floats("linear", real_input)
        w = weight = unpacked(weight, dtype_of_weights(x))
    else:
        real_input, real_weight, bias = real_operands("linear", input, weight, bias)
        x, w = promote(real_input, real_weight)
    if not is_floating(x.dtype):
        raise TypeError(f"linear takes float16 or float32: got {x.dtype}")
    if x.ndim == 0 or w.ndim not in (1, 2) or x.shape[-1] != w.shape[-1]:
        raise ValidationError(
            f"linear: an input of shape {x.shape} does not fit a weight of {w.shape}"
        )
    if multiply_as_bytes(input, weight):
        sums = _product_of_levels(*_as_matrices(input, weight))
    else:
        sums = product(*_as_matrices(x, w))
    sums = reshape(sums, (*x.shape[:-1], *w.shape[:-1]))
    if bias is not None:
        shift = as_tensor(bias, float32)
        if not broadcasts_to(shift.shape, sums.shape):
            raise ValidationError(
                f"linear: a bias of {shift.shape} does not fit a weight of {w.shape}"
            )
        sums = sums + shift
    return record.cast(sums, x.dtype)


def _as_matrices(x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    return x[None] if x.ndim == 1 else x, weight[:, None] if weight.ndim == 1 else weight.mT


def _product_of_levels(a: Tensor, b: Tensor) -> Tensor:
    (a_scale, a_zero), (b_scale, b_zero) = parameters_of(a), parameters_of(b)
    return scaled_sums(byte_product(a, b, a_zero, b_zero), a_scale, b_scale)
