"""Boxes and regions, against plain loops in float64. ROI pooling is in `onnx/test_catalogue.py`."""

import itertools
import math

import numpy as np
import pytest
import torch

import vkcompute as vc
from tests.support import GUARANTEED, assert_same, planned_for
from vkcompute import nn

from .torch_reference import assert_close, channels_last, is_channels_last


def random_boxes(rng, count, extent=200):
    """On whole pixels, so that areas are exact."""
    corners = rng.integers(0, extent, (count, 2))
    return np.hstack([corners, corners + rng.integers(1, 40, (count, 2))]).astype(np.float32)


def overlaps(a, b):
    a, b = a.astype(float)[:, None], b.astype(float)
    shared = (np.minimum(a[..., 2:], b[:, 2:]) - np.maximum(a[..., :2], b[:, :2])).clip(0).prod(-1)
    return shared / (sum((x[..., 2:] - x[..., :2]).prod(-1) for x in (a, b)) - shared)


def suppressed(boxes, scores, threshold, classes=None):
    conflicts, kept = overlaps(boxes, boxes) > threshold, []
    if classes is not None:
        conflicts &= classes[:, None] == classes
    for index in np.argsort(-scores, kind="stable"):
        if not conflicts[index, kept].any():
            kept.append(index)
    return np.array(kept, np.int64)


def decoded(deltas, boxes):
    sizes, centres = boxes[:, 2:] - boxes[:, :2], (boxes[:, 2:] + boxes[:, :2]) / 2
    reach = np.exp(deltas[:, 2:].clip(max=math.log(1000 / 16))) * sizes / 2
    return np.hstack([centres + deltas[:, :2] * sizes + side * reach for side in (-1, 1)])


@pytest.mark.tiers
@pytest.mark.parametrize("count", [0, 1, 1024, 2049])
def test_nms(rng, count):
    boxes, scores = random_boxes(rng, count), rng.integers(0, 500, count).astype(np.float32)
    with planned_for(**GUARANTEED):
        assert_same(nn.nms(boxes, scores, 0.25), suppressed(boxes, scores, 0.25))


def test_a_suppressed_box_suppresses_no_other():
    boxes = np.float32([[i, 0, i + 3, 1] for i in range(1100)])
    assert_same(nn.nms(boxes, -boxes[:, 0], 0.4), np.arange(0, 1100, 2))


def test_batched_nms(rng):
    boxes, scores = random_boxes(rng, 1100, 80), rng.random(1100, np.float32)
    classes = rng.integers(0, 3, 1100)
    assert_same(
        nn.batched_nms(boxes, scores, classes, 0.5), suppressed(boxes, scores, 0.5, classes)
    )


def test_overlaps_decoding_and_clipping(rng):
    boxes, deltas = random_boxes(rng, 9, 30), rng.standard_normal((9, 12)).astype(np.float32) * 12
    assert_close(nn.box_iou(boxes[:4], boxes), overlaps(boxes[:4], boxes), "float32")
    expected = decoded(deltas.reshape(27, 4) / [10, 9, 5, 4], boxes.repeat(3, 0)).reshape(9, 12)
    assert_close(nn.decode_boxes(deltas, boxes, (10, 9, 5, 4)), expected, "float32")
    assert_same(
        nn.clip_boxes_to_image(boxes - 9, (20, 30)), (boxes - 9).clip(0, np.float32([30, 20] * 2))
    )


@pytest.mark.parametrize(("first", "last"), [(60, 5), (6000, 300)])
def test_proposals(rng, first, last):
    scores, deltas = (
        rng.random((2, 6, 7), np.float32),
        rng.standard_normal((8, 6, 7), np.float32) / 3,
    )
    anchors = np.float32([[-8, -8, 8, 8], [-16, -4, 16, 4]])
    places = sorted(np.ndindex(scores.shape), key=lambda place: -scores[place])[:first]
    moved = np.array([anchors[a] + np.array([x, y, x, y]) * 8 for a, y, x in places])
    steps = np.array([deltas[4 * a : 4 * a + 4, y, x] for a, y, x in places])
    boxes = decoded(steps, moved).clip(0, [56, 48, 56, 48])
    is_large = (boxes[:, 2:] - boxes[:, :2]).min(1) >= 6
    boxes, best = boxes[is_large], np.array([scores[place] for place in places])[is_large]
    kept = suppressed(boxes, best, 0.3)[:last]
    propose = vc.compile(lambda *x: nn.generate_proposals(*x, (48, 56), 1 / 8, first, last, 0.3, 6))
    result = propose(scores, deltas, anchors)
    assert int(result.valid) == len(kept)
    assert_close(result.boxes, np.pad(boxes[kept], [(0, last - len(kept)), (0, 0)]), "float32")
    assert_same(result.scores, np.pad(best[kept], (0, last - len(kept))))


def test_prior_boxes():
    boxes = nn.prior_boxes((2, 3), (100, 300), [20], [80], [4, 1, 0.25])
    extents = [(20, 20), (40, 40), (40, 10), (10, 40)]
    expected = [
        np.array([x - w / 2, y - h / 2, x + w / 2, y + h / 2]) / [300, 100, 300, 100]
        for y, x, (w, h) in itertools.product([25, 75], [50, 150, 250], extents)
    ]
    assert_close(boxes, expected, "float32")
    boxes = nn.prior_boxes(1, 10, [4], (), [4], flip=False, clip=True, steps=(8, 2), offset=1)
    assert_close(boxes, [[0, 0.6, 0.4, 1], [0, 0.7, 0.6, 0.9]], "float32")


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_crop_and_resize(rng, method):
    x = rng.integers(0, 256, (2, 3, 9, 11), np.uint8)
    boxes = np.float32([[0, 0, 1, 1], [0.93, 0.81, 0.1, 0.22], [-0.3, 0.4, 0.6, 1.27]])
    ys, xs = (np.linspace(boxes[:, i], boxes[:, i + 2], n, axis=1) for i, n in ((0, 5), (1, 4)))
    grid = np.stack(np.broadcast_arrays(xs[:, None], ys[..., None]), -1).astype(float) * 2 - 1
    images = torch.tensor(x[[1, 0, 1]].astype(float))
    samples = torch.nn.functional.grid_sample(images, torch.tensor(grid), method, "zeros", True)
    expected = np.where((abs(grid) <= 1).all(-1)[:, None], samples, -7)
    assert_close(nn.crop_and_resize(x, boxes, [1, 0, 1], (5, 4), method, -7), expected, "float32")


def test_regions_take_lists_of_boxes_and_keep_the_layout():
    ramp = np.arange(2 * 4 * 8 * 8, dtype=np.float16).reshape(2, 4, 8, 8)
    boxes = [vc.asarray([[0.0, 0, 8, 8]]), vc.asarray([[2.0, 4, 6, 8]])]
    result = nn.roi_align(channels_last(ramp), boxes, 2, aligned=True)
    means = [ramp[0].reshape(4, 2, 4, 2, 4), ramp[1, :, 4:, 2:6].reshape(4, 2, 2, 2, 2)]
    assert_close(result, [x.mean((2, 4), dtype=float) for x in means], "float16")
    assert is_channels_last(result)
    assert nn.roi_pool(ramp, vc.zeros((0, 5)), 3).shape == (0, 4, 3, 3)


@pytest.mark.tiers
def test_a_bin_with_more_samples_than_a_thread_may_loop_over(rng):
    x = rng.random((1, 1, 300, 310), np.float32)
    x[0, 0, -1, -1], whole = 2, np.float32([[0, 0, 0, 310, 300]])
    assert_close(nn.roi_align(x, whole, 1, aligned=True), x.mean(keepdims=True), "float32")
    assert_same(nn.roi_pool(x, whole, 1), x[..., -1:, -1:])


def test_boxes_that_are_not_finite_pool_nothing():
    boxes = np.float32([[0, np.nan, 0, 1, 1], [0, 0, 0, np.inf, 1], [0, -1e30, -1e30, 1e30, 1e30]])
    assert_same(nn.roi_align(vc.ones((1, 1, 4, 4)), boxes, 1), np.zeros((3, 1, 1, 1), np.float32))


def test_what_does_not_fit_is_refused():
    x, boxes = vc.ones((1, 1, 4, 4)), vc.ones((3, 4))
    for message, call in {
        "rows of 5": lambda: nn.roi_align(x, boxes, 2),
        r"\(N, C, H, W\)": lambda: nn.roi_pool(x[0], [boxes], 2),
        "for each of 3 boxes": lambda: nn.crop_and_resize(x, boxes, [0], 2),
        "bilinear or nearest": lambda: nn.crop_and_resize(x, boxes, [0] * 3, 2, "area"),
        "scores must have one value": lambda: nn.nms(boxes, boxes, 0.5),
        "idxs must have one value": lambda: nn.batched_nms(boxes, boxes[:, 0], [1], 0.5),
        "a row for each box": lambda: nn.decode_boxes(boxes[:2], boxes),
        "3 anchors need": lambda: nn.generate_proposals(x[0], x[0], boxes, 8),
        "as many max_sizes": lambda: nn.prior_boxes(2, 8, [1], [2, 3]),
    }.items():
        with pytest.raises(vc.ValidationError, match=message):
            call()
    with pytest.raises(IndexError):
        nn.roi_align(x, [boxes, boxes], 2).numpy()
    with pytest.raises(TypeError, match="eager-only"):
        vc.compile(lambda boxes: nn.nms(boxes, boxes[:, 0], 0.5))(boxes)
