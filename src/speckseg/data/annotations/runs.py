"""From runs of pixels to flat indices, and polygons by COCO's rule, which CVAT shares."""

from collections.abc import Sequence

import numpy as np
from pycocotools import mask as coco_masks

from speckseg.core.arrays import Array, expanded_ranges
from speckseg.data.annotations.sheet import Size
from speckseg.io.segments import joined

_FIRST_CHARACTER = 48
_VALUE_BITS = 5
_HAS_MORE = 32
_IS_NEGATIVE = 16


def polygon_pixels(polygons: Sequence[Array], size: Size) -> Array:
    """The pixels that pycocotools fills."""
    encoded = coco_masks.frPyObjects([polygon.ravel().tolist() for polygon in polygons], *size)
    merged = encoded[0] if len(encoded) == 1 else coco_masks.merge(encoded)
    return counted_pixels(np.array(unpacked_counts(merged["counts"])), size)


def counted_pixels(counts: Array, size: Size) -> Array:
    """`counts` alternate between background and foreground, down the columns."""
    return from_columns(alternating_runs(counts), size)


def alternating_runs(counts: Array) -> Array:
    """The positions that every second count covers."""
    ends = np.cumsum(counts)
    return expanded_ranges(ends[:-1:2], counts[1::2])[1] if len(counts) > 1 else joined([])


def from_columns(positions: Array, size: Size) -> Array:
    """Flat indices, from positions that run down the columns."""
    columns, rows = np.divmod(positions, size[0])
    return np.asarray(rows * size[1] + columns)


def unpacked_counts(text: str | bytes) -> list[int]:
    """The counts in COCO's compressed string. pycocotools only decodes whole images, which is slow for many shapes."""
    counts: list[int] = []
    value = shift = 0
    for character in text.encode() if isinstance(text, str) else text:
        code = character - _FIRST_CHARACTER
        value |= code % _HAS_MORE << shift
        shift += _VALUE_BITS
        if code & _HAS_MORE:
            if shift > 64:
                raise ValueError("its counts are no run lengths")
            continue
        if code & _IS_NEGATIVE:
            value -= 1 << shift
        counts.append(value + counts[-2] if len(counts) > 2 else value)
        value = shift = 0
    return counts


def checked_counts(counts: Sequence[object], size: Size) -> Array:
    lengths = np.array(counts, np.int64)
    if lengths.ndim != 1 or lengths.min(initial=0) < 0 or lengths.sum() != size[0] * size[1]:
        raise ValueError(f"its run lengths do not add up to {size[1]}x{size[0]} pixels")
    return lengths


def placed_pixels(patch: Array, top: int, left: int, size: Size) -> Array:
    """Flat indices of a small mask's pixels, less those outside the image."""
    rows, columns = np.array(np.nonzero(patch)) + np.array([[top], [left]])
    inside = (rows >= 0) & (rows < size[0]) & (columns >= 0) & (columns < size[1])
    return np.asarray(rows[inside] * size[1] + columns[inside])
