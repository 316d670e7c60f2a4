"""How the kernels want their weights to lie in memory.

They take any layout, but read these fastest, and a convolution packs any other on every run. So
whoever knows that a weight is constant asks here, and stores it that way once.
"""

import math
from typing import NamedTuple

from .._base.integers import round_up
from .._base.layout import Shape
from .._hooks.cursor import VECTOR_BYTES
from .convolution.narrow_groups import are_narrow

# Zero channels are added to make loads a whole vector wide, or for bytes a word, unless the
# work grows more than this.
_MOST_CHANNEL_GROWTH = 3
_WORD_BYTES = 4


class WeightLayout(NamedTuple):
    shape: Shape
    """The weight's own, or a larger one that zeros fill up."""
    order: tuple[int, ...]
    """The axes, from the widest stride to the narrowest."""


def matrix_layout(shape: Shape, itemsize: int) -> WeightLayout:
    """For the right operand of a product, (..., K, N). Bytes are multiplied in words along K."""
    *batch, depth, columns = range(len(shape))
    return WeightLayout(
        shape, (*batch, columns, depth) if itemsize == 1 else (*batch, depth, columns)
    )


def filter_layout(shape: Shape, groups: int, itemsize: int) -> WeightLayout:
    """For a convolution's (outputs, channels of a group, *window).

    The kernel for narrow groups runs along the outputs, and a product along the channels.
    """
    outputs, channels, *window = shape
    summed = (*range(2, len(shape)), 1)
    if are_narrow(groups, channels, outputs // groups, math.prod(window), itemsize):
        return WeightLayout(shape, (*summed, 0))
    widths = (VECTOR_BYTES, _WORD_BYTES) if itemsize == 1 else (VECTOR_BYTES // itemsize,)
    filled = (round_up(channels, width) for width in widths)
    channels = next((n for n in filled if n <= channels * _MOST_CHANNEL_GROWTH), channels)
    return WeightLayout((outputs, channels, *window), (0, *summed))
