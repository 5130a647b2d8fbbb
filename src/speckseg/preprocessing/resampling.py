"""Resize (depth, height, width) arrays. Edges meet edges, so resizing there and back shifts nothing."""

import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from speckseg.core.arrays import Array, Shape


def resize(volume: Array, shape: Shape, out: Array | None = None) -> Array:
    """A float32 copy: averaged over each new voxel where it shrinks, and linear where it grows."""
    out = np.empty(shape, np.float32) if out is None else out
    for target, planes in zip(out, resize_slices(({0: plane} for plane in volume), len(volume), shape), strict=True):
        target[:] = planes[0]
    return out


def resize_slices(slices: Iterable[dict[int, Array]], depth: int, shape: Shape) -> Iterator[dict[int, Array]]:
    """Resize several volumes of `depth` slices as those arrive. A slice holds the planes that are not 0, by volume."""
    sized = ({key: _resize_plane(plane, *shape[1:]) for key, plane in planes.items()} for planes in slices)
    if depth == shape[0]:
        yield from sized
        return
    held: dict[int, dict[int, Array]] = {}
    arriving = enumerate(sized)
    for sources in _depth_weights(depth, shape[0]):
        while max(sources) not in held:
            held.update([next(arriving)])
        held = {number: planes for number, planes in held.items() if number >= min(sources)}
        mixed: dict[int, Array] = {}
        for number, weight in sources.items():
            for key, plane in held[number].items():
                mixed[key] = mixed.get(key, 0) + plane.astype(np.float32, copy=False) * np.float32(weight)
        yield mixed


def _depth_weights(old: int, new: int) -> Iterator[dict[int, float]]:
    """For each new slice, how much of each old one it takes."""
    scale = old / new
    for number in range(new):
        if new < old:
            low, high = number * scale, (number + 1) * scale
            covered = range(int(low), min(old, math.ceil(high)))
            yield {source: (min(high, source + 1) - max(low, source)) / scale for source in covered}
        else:
            position = min(max((number + 0.5) * scale - 0.5, 0), old - 1)
            below = int(position)
            share = position - below
            yield {below: 1 - share, below + 1: share} if share else {below: 1.0}


def resize_classes(classes: Array, shape: Shape) -> Array:
    """Give each new voxel the class that covers most of it. A tie goes to the lesion."""
    # Growing repeats voxels. Interpolation would round a lesion of one voxel away.
    for axis, (old, new) in enumerate(zip(classes.shape, shape, strict=True)):
        if new > old:
            classes = classes.take(((np.arange(new) + 0.5) * old / new).astype(int), axis)
    if classes.shape == shape:
        return np.ascontiguousarray(classes)
    resized = np.zeros(shape, np.uint8)
    best = resize(classes == 0, shape) - 1e-4
    for number in np.unique(classes[classes > 0]):
        cover = resize(classes == number, shape)
        resized[cover > best] = number
        np.maximum(best, cover, out=best)
    return resized


def as_float32(array: Array) -> Array:
    """Contiguous, and a copy only if need be."""
    if array.dtype != np.float16:
        return np.ascontiguousarray(array, np.float32)
    return _converted(array, cv2.CV_32F)


def as_float16(array: Array) -> Array:
    return _converted(array, cv2.CV_16F)


def _converted(array: Array, depth: int) -> Array:
    """OpenCV converts 16-bit floats ten times as fast as NumPy."""
    rows = array.reshape(-1, array.shape[-1])
    return cv2.addWeighted(rows, 1, rows, 0, 0, dtype=depth).reshape(array.shape)


def _resize_plane(plane: Array, height: int, width: int) -> Array:
    if plane.shape == (height, width):
        return plane
    # OpenCV averages only if no side grows, so a side that shrinks goes first.
    plane = as_float32(plane)
    smaller = min(height, plane.shape[0]), min(width, plane.shape[1])
    if smaller != plane.shape:
        plane = cv2.resize(plane, smaller[::-1], interpolation=cv2.INTER_AREA)
    return plane if smaller == (height, width) else cv2.resize(plane, (width, height), interpolation=cv2.INTER_LINEAR)
