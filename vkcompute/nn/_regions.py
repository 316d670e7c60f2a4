"""Pooling and resizing regions of images. Where the regions lie is data."""

from collections.abc import Sequence
from typing import Any

from .._array.elementwise import ceil, clip, floor, maximum, sign, where
from .._array.index_positions import positions_along
from .._array.joining import concat, stack
from .._array.levels import real_values
from .._array.manipulation import broadcast_to, moveaxis
from .._array.promotion import as_floats, as_tensor, filled
from .._base.dtypes import float32, int32, is_floating, is_integer
from .._base.errors import ValidationError
from .._base.sizes import as_index, pinned
from .._kernels.detection.regions import Pooling, PoolRegions
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._boxes import as_boxes
from ._windows import Sizes, sizes

__all__ = ["crop_and_resize", "roi_align", "roi_pool"]

Bins = tuple[Tensor, Tensor | float, Tensor | float]
"""Along one axis: each bin's start, size and number of samples. They broadcast to (boxes, bins)."""


@traced
def roi_align(
    input: Tensor,
    boxes: Tensor | Sequence[Tensor],
    output_size: Sizes,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Tensor:
    """The mean of bilinear samples in each bin of each box, as (boxes, C, *output_size).

    `boxes` has rows of (image, x1, y1, x2, y2), or is a list of each image's (x1, y1, x2, y2).
    Unless `sampling_ratio` is positive, a bin has about one sample for each pixel.
    """
    x, images, corners = _regions("roi_align", input, boxes)
    return aligned_regions(x, images, corners * spatial_scale, output_size, sampling_ratio, aligned)


def aligned_regions(
    x: Tensor,
    images: Tensor,
    corners: Tensor,
    output_size: Sizes,
    sampling_ratio: int,
    aligned: bool,
    pooling: Pooling = Pooling.MEAN,
) -> Tensor:
    """Inside a traced function: `roi_align`, of corners in pixels."""
    corners = as_boxes("roi_align", corners)
    shape = sizes("roi_align", "output_size", output_size, 2)
    _check_regions("roi_align", x, images, corners)
    samples = max(pinned(as_index(sampling_ratio)), 0)

    def bins(low: Tensor, high: Tensor, count: int) -> Bins:
        low, high = (low - 0.5, high - 0.5) if aligned else (low, high)
        size = (high - low if aligned else maximum(high - low, 1)) / count
        return low + _numbers(count) * size, size, samples or maximum(ceil(size), 0)

    axes = [bins(corners[:, i, None], corners[:, i + 2, None], shape[1 - i]) for i in (1, 0)]
    return record.cast(_pooled(x, images, axes, pooling, samples), x.dtype)


@traced
def roi_pool(
    input: Tensor, boxes: Tensor | Sequence[Tensor], output_size: Sizes, spatial_scale: float = 1.0
) -> Tensor:
    """The largest pixel in each bin of each box, or 0 if it has none. See `roi_align`."""
    x, images, corners = _regions("roi_pool", input, boxes)
    shape = sizes("roi_pool", "output_size", output_size, 2)
    corners = sign(corners * spatial_scale) * floor(abs(corners * spatial_scale) + 0.5)

    def bins(low: Tensor, high: Tensor, count: int, extent: int) -> Bins:
        size = maximum(high - low + 1, 1) / count
        start = clip(low + floor(_numbers(count) * size), 0, extent)
        pixels = clip(low + ceil((_numbers(count) + 1) * size), 0, extent) - start
        return start, pixels, pixels

    axes = [
        bins(corners[:, i, None], corners[:, i + 2, None], shape[1 - i], x.shape[3 - i])
        for i in (1, 0)
    ]
    return record.cast(_pooled(x, images, axes, Pooling.LARGEST_PIXEL, 0), x.dtype)


@traced
def crop_and_resize(
    input: Tensor,
    boxes: Tensor,
    box_indices: Tensor,
    crop_size: Sizes,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Tensor:
    """Each box of its image, resized to `crop_size`, in float32. As TensorFlow's, for (N, C, H, W).

    A box is (y1, x1, y2, x2), from 0 at the first pixel to 1 at the last. `method` is "bilinear" or
    "nearest". A sample outside the image is `extrapolation_value`.
    """
    name, x, images = "crop_and_resize", real_values(as_tensor(input)), as_tensor(box_indices)
    corners, shape = as_boxes(name, boxes), sizes(name, "crop_size", crop_size, 2)
    _check_regions(name, x, images, corners)
    if method not in ("bilinear", "nearest"):
        raise ValidationError(f"{name}: method must be bilinear or nearest: got {method!r}")
    axes, inside = list[Bins](), []
    for axis, (count, extent) in enumerate(zip(shape, x.shape[2:], strict=True)):
        shares = _numbers(count) / (count - 1) if count > 1 else 0.5
        between = corners[:, axis, None] * (1 - shares) + corners[:, axis + 2, None] * shares
        positions = between * (extent - 1)
        inside.append((positions >= 0) & (positions <= extent - 1))
        axes.append((positions + 0.5 * (method == "nearest"), 0, 1))
    pooling = Pooling.LARGEST_PIXEL if method == "nearest" else Pooling.MEAN
    samples = _pooled(
        x if is_floating(x.dtype) else record.cast(x, float32), images, axes, pooling, 1
    )
    is_inside = inside[0][:, None, :, None] & inside[1][:, None, None]
    return where(is_inside, samples, extrapolation_value)


def _check_regions(name: str, x: Tensor, images: Tensor, corners: Tensor) -> None:
    if x.ndim != 4 or 0 in x.shape[2:]:
        raise ValidationError(f"{name} takes (N, C, H, W) images with pixels: got shape {x.shape}")
    if images.shape != corners.shape[:1] or (images.size and not is_integer(images.dtype)):
        raise ValidationError(
            f"{name} takes an integer index of an image for each of {corners.shape[0]} boxes: got "
            f"{images.dtype} of shape {images.shape}"
        )


def _regions(name: str, input: Tensor, boxes: Any) -> tuple[Tensor, Tensor, Tensor]:
    """The images, the number of each box's image, and the boxes."""
    x = as_floats(name, input)
    if isinstance(boxes, list | tuple) and boxes and isinstance(boxes[0], Tensor):
        parts = [as_boxes(name, part) for part in boxes]
        images = concat([filled(part.shape[:1], i, int32) for i, part in enumerate(parts)])
        corners = concat(parts)
    else:
        rows = as_boxes(name, boxes, columns=5)
        images, corners = record.cast(rows[:, 0], int32), rows[:, 1:]
    _check_regions(name, x, images, corners)
    return x, images, corners


def _numbers(count: int) -> Tensor:
    return record.cast(record.coordinates((count,), (1,)), float32)


def _pooled(
    x: Tensor, images: Tensor, axes: Sequence[Bins], pooling: Pooling, samples: int
) -> Tensor:
    """In float32. The channels are last in memory if they are in `x`."""
    images = positions_along(images if images.size else record.cast(images, int32), x.shape[0])
    numbers = record.gather(_numbers(x.shape[0]), [images], checked=True)[:, None]
    tables = [
        stack(
            [broadcast_to(as_tensor(v, float32), bins[0].shape) for v in (*bins, numbers)], axis=2
        )
        for bins in axes
    ]
    is_last = x.shape[1] > 1 and x._layout.strides[1] == 1
    shape = [images.size, *(table.shape[1] for table in tables)]
    shape.insert(3 if is_last else 1, x.shape[1])
    operation, bins = PoolRegions(pooling, samples, is_last), record.pack(concat(tables, axis=1))
    result = record.primitive(operation, float32, tuple(shape), x, bins)
    return moveaxis(result, 3, 1) if is_last else result
