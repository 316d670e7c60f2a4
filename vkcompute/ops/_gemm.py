"""`Gemm`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from .._array.creation import empty
from .._array.linear_algebra import product
from .._array.manipulation import matrix_transpose, moveaxis
from .._base.dtypes import float32, is_bfloat16
from .._base.layout import Shape, broadcasts_to
from .._kernels.weight_layouts import matrix_layout
from .._tensor.info import TensorInfo
from .._tensor.tensor import Tensor
from .._tracing import record
from ._operator import Operator
from ._rules import FLOATS, as_float32, require, require_dtype, require_flag, require_rank

_PRECISIONS = ("highest", "high")


@dataclass(frozen=True)
class Gemm(Operator):
    """`alpha * (a @ b) + beta * c`, summed in float32. With `beta == 0`, `c` is not read.

    `constant_b` promises that `b` does not change after a configured step's first run.
    `precision="high"` lets a float32 product use matrix units, at a small cost in accuracy.
    """

    alpha: float = 1.0
    beta: float = 1.0
    transpose_a: bool = False
    transpose_b: bool = False
    constant_b: bool = False
    precision: Literal["highest", "high"] = "highest"

    _inputs = ("a", "b")
    _optional_inputs = ("c",)
    _takes_bfloat16 = True

    def _is_read(self, name: str) -> bool:
        return name != "c" or as_float32("beta", self.beta) != 0

    def _infer(self, a: TensorInfo, b: TensorInfo, c: TensorInfo | None = None) -> TensorInfo:
        self._check_attributes()
        floats = [a.dtype] if is_bfloat16(a.dtype) else FLOATS  # naming it would load its package
        require_dtype("a", a, floats, "matmul", if_quantized="ops.GemmLowp")
        require_dtype("b", b, [a.dtype], "matmul", if_quantized="nn.linear")
        shape = product_shape(a, b, (self.transpose_a, self.transpose_b), instead="matmul")
        if c is not None:
            require_dtype("c", c, [a.dtype])
            require(broadcasts_to(c.shape, shape), f"c must broadcast to shape {shape}", c.shape)
        return TensorInfo(shape, a.dtype)

    def _check_attributes(self) -> None:
        as_float32("alpha", self.alpha)
        as_float32("beta", self.beta)
        for name in ("transpose_a", "transpose_b", "constant_b"):
            require_flag(name, getattr(self, name))
        known = isinstance(self.precision, str) and self.precision in _PRECISIONS
        require(known, f"precision must be one of {_PRECISIONS}", repr(self.precision))

    def _compute(self, a: Tensor, b: Tensor, c: Tensor | None = None) -> Tensor:
        a = matrix_transpose(a) if self.transpose_a else a
        b = matrix_transpose(b) if self.transpose_b else b
        result = product(a, paired_with(a, b), self.precision)
        result = _scaled(result, as_float32("alpha", self.alpha))
        if c is not None and self._is_read("c"):
            result = result + _scaled(record.cast(c, float32), as_float32("beta", self.beta))
        return record.cast(result, a.dtype)

    def _bind(self, inputs: Sequence[Any], out: Tensor) -> Callable[[], object]:
        a, b, *c = inputs
        b = matrix_transpose(b) if self.transpose_b else b
        order = matrix_layout(b.shape, b.dtype.itemsize).order
        wanted = b._layout.permute(order)
        if not self.constant_b or wanted.is_contiguous:
            return super()._bind(inputs, out)
        packed = moveaxis(
            empty(wanted.shape, b.dtype, device=b.device), tuple(range(b.ndim)), order
        )
        plain = replace(self, transpose_b=False, constant_b=False)
        multiply = plain._bind([a, packed, *c], out)
        unpacked = [b]

        def launch() -> None:
            # Not before the first run: tensors are often filled after they are configured.
            if unpacked:
                packed[...] = unpacked[0]
                unpacked.clear()
            multiply()

        return launch


def product_shape(
    a: TensorInfo,
    b: TensorInfo,
    transposed: tuple[bool, bool] = (False, False),
    instead: str | None = None,
) -> Shape:
    """Check the rules for the factors' shapes."""
    require_rank("a", a, 2, 4, instead)
    require_rank("b", b, 2, 4, instead)
    rows, inner = a.shape[:-3:-1] if transposed[0] else a.shape[-2:]
    depth, columns = b.shape[:-3:-1] if transposed[1] else b.shape[-2:]
    shapes = f"shapes {a.shape} and {b.shape}"
    require(inner == depth, f"a's {inner} columns must match b's {depth} rows", shapes)
    a_batch, b_batch = a.shape[:-2], b.shape[:-2]
    matches = b_batch in ((), a_batch[-1:], a_batch)
    if _is_batched_by_first_axis(a.shape, b.shape):
        matches = b_batch == a_batch[:1]
    require(matches, "b must be one matrix, or have a's batch sizes", shapes, instead)
    return (*a_batch, rows, columns)


def paired_with(a: Tensor, b: Tensor) -> Tensor:
    """`b`, with batches that broadcast against those of `a` as NumPy's would."""
    return b[:, None] if _is_batched_by_first_axis(a.shape, b.shape) else b


def _is_batched_by_first_axis(a: Shape, b: Shape) -> bool:
    """As in ACL, `a` of shape (W, 1, M, K) pairs with `b` of shape (W, K, N)."""
    return len(a) == 4 and a[1] == 1 and len(b) == 3


def _scaled(x: Tensor, factor: float) -> Tensor:
    return x if factor == 1 else x * factor
