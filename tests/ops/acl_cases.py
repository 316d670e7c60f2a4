"""The validation tables and datasets of the Arm Compute Library's tests, in NumPy order.

They are from ACL v24.11 unless a name gives another year. Copyright (c) Arm Limited, under the MIT
licence: see ACL_LICENSE. ACL's tolerances are not carried over, since ours are all tighter.
"""

from typing import NamedTuple

import vkcompute as vc
from vkcompute import ops


def described(dtype, quantization=None):
    return lambda *shape: vc.TensorInfo(shape, dtype, quantization=quantization)


F16, F32, S16, S32 = map(described, ["float16", "float32", "int16", "int32"])
U8, U16, U32 = map(described, ["uint8", "uint16", "uint32"])
QASYMM8 = described("uint8", vc.Quantization(0.5, 10))
QASYMM16 = described("uint16", vc.Quantization(0.5, 10))


class Verdict(NamedTuple):
    op: object
    inputs: list
    out: vc.TensorInfo | None
    broken_rule: str | None


class GemmCase(NamedTuple):
    m: int
    k: int
    n: int
    alpha: float
    beta: float


class GatherCase(NamedTuple):
    src: tuple
    index_count: int
    axis: int
    out: tuple


VERDICTS = [
    Verdict(ops.Softmax(1.0, -1), [F32(13, 27)], F16(13, 27), "out must be float32"),
    Verdict(ops.Softmax(2.0, -1), [F32(13, 27)], F32(11, 27), "out must have shape"),
    Verdict(ops.Softmax(2.0, -2), [F32(13, 32)], F32(13, 32), "axis must be the last"),
    Verdict(ops.Softmax(1.0, -1), [F32(13, 32)], F32(13, 32), None),
    Verdict(ops.Softmax(1.0, -1), [S32(13, 32)], F32(13, 32), "src must be float16 or float32"),
    Verdict(ops.Softmax(1.0, -1), [F16(13, 32)], QASYMM16(13, 32), "out must be float16"),
    Verdict(ops.Softmax(1.0, 2), [F32(13, 32)], F32(13, 32), "axis must be in range"),
    Verdict(ops.Softmax(1.0, -3), [F32(13, 32)], F32(13, 32), "axis must be in range"),
    Verdict(ops.Softmax(1.0, -2), [F32(13, 32)], F32(13, 32), "axis must be the last"),
    Verdict(ops.Softmax(1.0, 0), [F32(13, 32)], F32(13, 32), "axis must be the last"),
    Verdict(ops.Clamp(0.2, 0.5), [F32(2, 13, 27)], None, None),
    Verdict(ops.Clamp(1.5, 2.0), [F16(2, 13, 32)], None, None),
    Verdict(ops.Clamp(9.0, 1.0), [F32(2, 13, 27)], None, "min must be at most max"),
    Verdict(ops.Gather(-1), [F16(27, 27), U32(10)], F16(27, 10), None),
    Verdict(ops.Gather(-2), [F32(27, 27), U32(10)], F32(10, 27), None),
    Verdict(ops.Gather(1), [F32(27, 27), U32(10)], F32(27, 10), None),
    Verdict(ops.Gather(-1), [F32(27, 27), U8(10)], F32(27, 10), "indices must be uint32 or int32"),
    Verdict(ops.Gather(-2), [F32(27, 27), U32(10, 10)], F32(10, 27), "indices must be 1-D"),
    Verdict(
        ops.Gather(-1), [F32(5, 5, 5, 5, 5), U32(10)], F32(5, 5, 5, 5, 10), "src must have 1 to 4"
    ),
    Verdict(ops.Gather(-2), [F16(27, 27), U32(10)], F32(10, 27), "out must be float16"),
    Verdict(ops.Gather(-3), [F32(27, 27), U32(10)], F32(27, 27), "axis must be in range"),
    Verdict(ops.Gather(2), [F16(27, 27), U32(10)], F16(27, 27), "axis must be in range"),
]

SMALL_SHAPES = [(7, 13, 27), (2, 17, 7, 7), (4, 2, 13, 33), (5, 3, 11, 11)]
SMALL_SHAPES_2020 = [(11, 11), (7, 13, 27), (2, 17, 27, 31), (4, 2, 13, 27), (5, 3, 11, 11)]
SMALL_5D_SHAPES = [(3, 4, 7, 5, 5), (2, 13, 4, 5, 5), (2, 5, 3, 5, 5)]
LARGE_SHAPES = [(4, 1, 131, 582)]
LARGE_SHAPES_2018 = [(1083, 1921), (3, 2, 485, 641), (3117, 4159), (4, 1, 595, 799)]

SOFTMAX_SMALL_SHAPES = [(9, 1), (10, 256), (8, 353), (5, 781)]
SOFTMAX_LARGE_SHAPES = [(10, 1000)]
SOFTMAX_4D_SHAPES = [(9, 9, 9, 9), (9, 1, 10, 31)]

# shapes, type, min, max, and whether the clamp is chained twice and fused
CLAMP_RUNS = [
    (SMALL_SHAPES, F16, 0.1, 0.6, False),
    (SMALL_5D_SHAPES, F16, 0.1, 0.6, False),
    (SMALL_SHAPES, F16, 0.2, 0.4, True),
    (SMALL_SHAPES, F32, 0.3, 0.7, False),
    (SMALL_5D_SHAPES, F32, 0.3, 0.7, False),
    (SMALL_SHAPES, F32, 0.1, 0.9, True),
]
CLAMP_FILL = [-255.0, -254.9, -127.5, -0.1, 0.0, 0.1, 127.5, 254.9, 255.0]

# The first two are ACL's tiny dataset, and all six are its zero-padding cases.
SMALL_GEMMS = [
    GemmCase(13, 21, 33, 1.0, 0.0),
    GemmCase(1, 31, 23, 1.0, 0.0),
    GemmCase(1, 31, 23, 1.0, 1.0),
    GemmCase(2, 8, 16, 1.0, 0.0),
    GemmCase(12, 38, 21, 0.2, 1.2),
    GemmCase(1, 32, 17, 0.4, 0.7),
]
LARGE_GEMMS = [
    GemmCase(429, 923, 871, 1.0, 0.0),
    GemmCase(1, 1021, 783, 1.0, 0.0),
    GemmCase(1, 1021, 783, 1.0, 1.0),
    GemmCase(1023, 681, 213, 0.2, 1.2),
    GemmCase(1, 941, 623, 0.4, 0.7),
]

TRANSPOSE_1XW_SHAPES = [(rows, columns) for rows in range(7, 14) for columns in range(8, 14)]
INTERLEAVE_4X4_SHAPES = [(rows, columns) for rows in range(8, 12) for columns in range(8, 12)]
ZERO_PADDING_SHAPES = [(1, 1), (47, 23), (29, 63), (27, 101)]

SMALL_GATHERS = [
    GatherCase((15, 15), 5, -1, (15, 5)),
    GatherCase((15, 15), 5, -2, (5, 15)),
    GatherCase((5, 5), 80, 0, (80, 5)),
    GatherCase((5, 5, 5), 19, -1, (5, 5, 19)),
    GatherCase((6, 4, 5), 30, -2, (6, 30, 5)),
    GatherCase((7, 5, 3), 20, -3, (20, 5, 3)),
    GatherCase((6, 4, 5), 30, 0, (30, 4, 5)),
    GatherCase((7, 5, 3), 20, 1, (7, 20, 3)),
    GatherCase((5, 4, 3, 4), 4, -1, (5, 4, 3, 4)),
    GatherCase((5, 5, 3, 4), 5, -2, (5, 5, 5, 4)),
    GatherCase((5, 2, 3, 4), 6, -3, (5, 6, 3, 4)),
    GatherCase((6, 4, 4, 3), 7, -4, (7, 4, 4, 3)),
    GatherCase((5, 5, 3, 4), 5, 0, (5, 5, 3, 4)),
    GatherCase((5, 2, 3, 4), 6, 1, (5, 6, 3, 4)),
    GatherCase((6, 4, 4, 3), 7, 2, (6, 4, 7, 3)),
]
LARGE_GATHERS = [
    GatherCase((150, 150), 50, -1, (150, 50)),
    GatherCase((150, 150), 50, -2, (50, 150)),
    GatherCase((150, 150), 50, 0, (50, 150)),
    GatherCase((60, 40, 50), 33, -1, (60, 40, 33)),
    GatherCase((60, 50, 40), 24, -2, (60, 24, 40)),
    GatherCase((100, 80, 70), 50, -3, (50, 80, 70)),
    GatherCase((60, 50, 40), 24, 0, (24, 50, 40)),
    GatherCase((100, 80, 70), 50, 1, (100, 50, 70)),
    GatherCase((20, 20, 40, 30), 33, -1, (20, 20, 40, 33)),
    GatherCase((20, 60, 10, 23), 24, -2, (20, 60, 24, 23)),
    GatherCase((31, 10, 20, 14), 30, -3, (31, 30, 20, 14)),
    GatherCase((20, 40, 10, 34), 50, -4, (50, 40, 10, 34)),
    GatherCase((20, 60, 10, 23), 24, 0, (24, 60, 10, 23)),
    GatherCase((31, 10, 20, 14), 30, 1, (31, 30, 20, 14)),
    GatherCase((20, 40, 10, 34), 50, 2, (20, 40, 50, 34)),
]
