"""Which products are better off as reductions than in tiles."""

import math

from .._tensor.tensor import Tensor

_TINY_RESULT = 64
_TINY_DEPTH = 64
_MANY_MATRICES = 256


def are_many_and_tiny(a: Tensor, b: Tensor) -> bool:
    """Each pair would leave most of a tile idle. A shared matrix makes one tall product."""
    rows, depth, columns = *a.shape[-2:], b.shape[-1]
    are_many = rows * columns > 0 and all(
        x._layout.distinct_size // math.prod(x.shape[-2:]) >= _MANY_MATRICES for x in (a, b)
    )
    return are_many and rows * columns <= _TINY_RESULT and depth <= _TINY_DEPTH
