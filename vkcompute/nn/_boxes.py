"""Boxes, as rows of (x1, y1, x2, y2): making, moving and suppressing them."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._array import reductions
from .._array.compaction import eager_input
from .._array.conversion import as_argument, asarray
from .._array.elementwise import clip, exp, maximum, minimum, where
from .._array.index_positions import element_indices
from .._array.joining import stack
from .._array.levels import real_values
from .._array.manipulation import moveaxis, reshape
from .._array.promotion import as_floats, as_real, as_tensor, filled
from .._array.sorting import sorting_columns
from .._base.dtypes import bool_, float32, int64
from .._base.errors import ValidationError
from .._base.sizes import as_index, larger, smaller
from .._hooks.work import cut
from .._kernels.detection.sweep import MOST_ITEMS, Sweep
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._windows import Sizes, each_axis, sizes

__all__ = [
    "batched_nms",
    "box_iou",
    "clip_boxes_to_image",
    "decode_boxes",
    "generate_proposals",
    "nms",
    "prior_boxes",
]

_LARGEST_LOG_GROWTH = math.log(1000 / 16)


class Proposals(NamedTuple):
    boxes: Tensor
    scores: Tensor
    valid: Tensor


def as_boxes(name: str, boxes: Any, columns: int = 4) -> Tensor:
    """Inside a traced function: checked, and in float32."""
    rows = record.cast(real_values(as_real(name, boxes)), float32)
    if rows.ndim != 2 or rows.shape[1] != columns:
        raise ValidationError(f"{name}: boxes must be rows of {columns}: got shape {rows.shape}")
    return rows


@traced
def box_iou(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    """For each pair of boxes, the area of their intersection over that of their union."""
    a, b = as_boxes("box_iou", boxes1)[:, None], as_boxes("box_iou", boxes2)[None]
    width, height = (
        maximum(minimum(a[..., i + 2], b[..., i + 2]) - maximum(a[..., i], b[..., i]), 0)
        for i in range(2)
    )
    first, second = ((x[..., 2] - x[..., 0]) * (x[..., 3] - x[..., 1]) for x in (a, b))
    shared = width * height
    return shared / (first + second - shared)


@traced
def clip_boxes_to_image(boxes: Tensor, size: Sizes) -> Tensor:
    """The boxes, cut to an image of `size`, which is (height, width)."""
    x = real_values(as_tensor(boxes))
    height, width = sizes("clip_boxes_to_image", "size", size, 2)
    if x.ndim == 0 or x.shape[-1] % 4:
        raise ValidationError(f"clip_boxes_to_image: a box has 4 numbers: got shape {x.shape}")
    is_y = record.coordinates(x.shape[-1:], (1,)) % 2 == 1
    return where(is_y, clip(x, 0, height), clip(x, 0, width))


@traced
def decode_boxes(
    deltas: Tensor,
    boxes: Tensor,
    weights: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
    bbox_xform_clip: float = _LARGEST_LOG_GROWTH,
) -> Tensor:
    """Each box, moved and resized by each (dx, dy, dw, dh) in its row of `deltas`.

    The deltas are divided by `weights`. Then dx and dy are in units of the box's size, and dw and
    dh, up to `bbox_xform_clip`, are the logarithms of its growth.
    """
    given, corners = as_floats("decode_boxes", deltas), as_boxes("decode_boxes", boxes)
    if given.ndim != 2 or given.shape[0] != corners.shape[0] or given.shape[1] % 4:
        raise ValidationError(
            "decode_boxes: deltas must have a row for each box, with 4 numbers for each class: "
            f"got shape {given.shape} for {corners.shape[0]} boxes"
        )
    divisors = each_axis("decode_boxes", "weights", weights, 4)
    steps = [record.cast(given[:, i::4], float32) / divisors[i] for i in range(4)]
    lows, highs = [], []
    for axis in range(2):
        size = corners[:, axis + 2, None] - corners[:, axis, None]
        centre = corners[:, axis, None] + (steps[axis] + 0.5) * size
        reach = exp(minimum(steps[axis + 2], bbox_xform_clip)) * size * 0.5
        lows.append(centre - reach)
        highs.append(centre + reach)
    return record.cast(reshape(stack(lows + highs, axis=2), given.shape), given.dtype)


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Non-maximum suppression: the int64 indices of the boxes that stay, best first.

    A box goes if its `box_iou` with a better one that stays is above the threshold. Of equal
    scores the earlier is the better.
    """
    order, kept = _ranked("nms", eager_input("nms", boxes), scores, None, iou_threshold)
    return order[kept]


def batched_nms(boxes: Tensor, scores: Tensor, idxs: Tensor, iou_threshold: float) -> Tensor:
    """`nms`, where only boxes with the same value in `idxs` suppress each other."""
    boxes = eager_input("batched_nms", boxes)
    order, kept = _ranked("batched_nms", boxes, scores, as_argument(idxs), iou_threshold)
    return order[kept]


@traced
def _ranked(
    name: str, boxes: Tensor, scores: Tensor, classes: Any, threshold: float
) -> tuple[Tensor, Tensor]:
    """The indices from the best box to the worst, and whether each stays."""
    boxes, scores = as_boxes(name, boxes), as_tensor(scores)
    for label, x in (("scores", scores), ("idxs", classes)):
        if x is not None and x.shape != boxes.shape[:1]:
            raise ValidationError(
                f"{name}: {label} must have one value for each of {boxes.shape[0]} boxes: got "
                f"shape {x.shape}"
            )
    order = sorting_columns(scores, descending=True)
    classes = None if classes is None else _rows(classes, order)
    kept = survivors(_rows(boxes, order), filled(order.shape, True), threshold, classes)
    return record.cast(order, int64), kept


def _rows(x: Tensor, order: Tensor) -> Tensor:
    return record.pack(record.gather(x, element_indices(x, order, 0)))


def survivors(
    boxes: Tensor,
    candidates: Tensor,
    threshold: float,
    classes: Tensor | None = None,
    reach: int | None = None,
) -> Tensor:
    """For boxes from best to worst. Each block meets all earlier survivors at once, then itself.

    `reach` is given if the boxes of a class are never that far apart.
    """

    def conflicts(better: slice, worse: slice) -> Tensor:
        overlap = box_iou(boxes[better], boxes[worse]) > threshold
        return overlap if classes is None else overlap & (classes[better, None] == classes[worse])

    kept = record.uninitialized(candidates.shape, bool_)
    for number, span in enumerate(cut(candidates.size, MOST_ITEMS)):
        first = 0 if reach is None else larger(span.start - reach, 0)
        earlier, block = slice(first, span.start), slice(span.start, span.stop)
        left = candidates[block]
        if number:
            left = left & ~reductions.any(conflicts(earlier, block) & kept[earlier, None], axis=0)
        swept = record.primitive(Sweep(), bool_, left.shape, left, conflicts(block, block))
        record.assign(kept[block], swept)
    return kept


@traced
def generate_proposals(
    scores: Tensor,
    deltas: Tensor,
    anchors: Tensor,
    image_size: Sizes,
    spatial_scale: float = 1.0,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 300,
    nms_thresh: float = 0.7,
    min_size: float = 16.0,
) -> Proposals:
    """A region proposal network's best boxes in one image, their scores, and how many are valid.

    `scores` is (A, H, W) and `deltas` (4 * A, H, W), for the A `anchors` moved to each position
    over `spatial_scale`. The best `pre_nms_top_n` are decoded and clipped. Those with both sides
    of `min_size` go through `nms`. Zeros fill the results up to `post_nms_top_n` rows.
    """
    name = "generate_proposals"
    scores, deltas = as_floats(name, scores), as_floats(name, deltas)
    anchors, first, last = as_boxes(name, anchors), *map(as_index, (pre_nms_top_n, post_nms_top_n))
    count, plane = anchors.shape[0], scores.shape[1:]
    if len(plane) != 2 or (scores.shape, deltas.shape) != ((count, *plane), (4 * count, *plane)):
        raise ValidationError(
            f"{name}: {count} anchors need scores of ({count}, H, W) and deltas of ({4 * count}, "
            f"H, W): got {scores.shape} and {deltas.shape}"
        )
    if min(first, last) < 1 or not spatial_scale > 0:
        raise ValidationError(f"{name}: spatial_scale and both top_n must be positive")
    ys, xs = (record.axis_coordinates((*plane, 1), axis) / spatial_scale for axis in range(2))
    everywhere = reshape(anchors + stack([xs, ys, xs, ys], axis=-1), (scores.size, 4))
    steps = reshape(moveaxis(deltas, 0, 2), (scores.size, 4))
    scores = reshape(moveaxis(scores, 0, 2), (scores.size,))
    best = sorting_columns(scores, descending=True, first=smaller(first, scores.size))
    boxes = decode_boxes(record.cast(_rows(steps, best), float32), _rows(everywhere, best))
    boxes = clip_boxes_to_image(boxes, image_size)
    is_large = minimum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1]) >= min_size
    kept = survivors(boxes, is_large, nms_thresh)
    valid, places = minimum(reductions.sum(kept), last), record.coordinates((last,), (1,))
    order = record.gather(sorting_columns(kept, descending=True), [places])
    order = record.apply("position_if", order.dtype, places < valid, order)
    boxes = record.cast(_rows(boxes, order), deltas.dtype)
    return Proposals(boxes, _rows(_rows(scores, best), order), valid)


def prior_boxes(
    feature_size: Sizes,
    image_size: Sizes,
    min_sizes: Sequence[float],
    max_sizes: Sequence[float] = (),
    aspect_ratios: Sequence[float] = (),
    *,
    flip: bool = True,
    clip: bool = False,
    steps: Sequence[float] | None = None,
    offset: float = 0.5,
    device: Any = None,
) -> Tensor:
    """SSD's default boxes around each position of a feature map, as shares of the image's size.

    Each of `min_sizes` gives a square, one of side `sqrt(min_size * max_size)`, and a box of its
    area for each aspect ratio, and with `flip` for its inverse. Pairs are (height, width).
    """
    name = "prior_boxes"
    counts = sizes(name, "feature_size", feature_size, 2)
    image = np.array(sizes(name, "image_size", image_size, 2))
    if len(min_sizes) == 0 or len(max_sizes) not in (0, len(min_sizes)):
        raise ValidationError(f"{name} takes min_sizes, and as many max_sizes or none")
    if not all(0 < x < math.inf for x in (*min_sizes, *max_sizes, *aspect_ratios)):
        raise ValidationError(f"{name}: sizes and aspect ratios must be positive")
    ratios = [1.0]
    for ratio in aspect_ratios:
        if not any(math.isclose(ratio, known, abs_tol=1e-6) for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    extents = []
    for least, most in itertools.zip_longest(min_sizes, max_sizes):
        extents += [(least, least)] + ([(math.sqrt(least * most),) * 2] if most else [])
        extents += [(least / ratio**0.5, least * ratio**0.5) for ratio in ratios[1:]]
    spacing = image / counts if steps is None else each_axis(name, "steps", steps, 2)
    centres = (np.moveaxis(np.indices(counts), 0, 2)[:, :, None] + offset) * spacing
    corners = [((centres + side * np.array(extents)) / image)[..., ::-1] for side in (-0.5, 0.5)]
    boxes = np.concatenate(corners, axis=-1).reshape(-1, 4)
    return asarray(boxes.clip(0, 1) if clip else boxes, float32, device=device)
