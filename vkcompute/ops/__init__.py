"""The documented operators: records of attributes that are checked against strict rules."""

from .._base.errors import Status
from ._accumulate import Accumulate, AccumulateSquared, AccumulateWeighted
from ._blocks import Interleave4x4, Transpose1xW
from ._clamp import Clamp
from ._gather import Gather
from ._gemm import Gemm
from ._gemm_lowp import GemmLowp, GemmLowpOutputStage
from ._softmax import Softmax

__all__ = [
    "Accumulate",
    "AccumulateSquared",
    "AccumulateWeighted",
    "Clamp",
    "Gather",
    "Gemm",
    "GemmLowp",
    "GemmLowpOutputStage",
    "Interleave4x4",
    "Softmax",
    "Status",
    "Transpose1xW",
]
