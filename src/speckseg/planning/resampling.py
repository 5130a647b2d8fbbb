"""Resize (depth, height, width) arrays. Edges meet edges, so resizing there and back shifts nothing."""

import cv2
import numpy as np

from speckseg.image import Array, Shape


def resize(volume: Array, shape: Shape) -> Array:
    """A float32 copy: averaged over each new voxel where it shrinks, and linear where it grows."""
    if volume.shape == shape:
        return np.array(volume, dtype=np.float32, order="C")
    if volume.shape[1:] != shape[1:]:
        planes = np.empty((len(volume), *shape[1:]), np.float32)
        for index, plane in enumerate(volume):
            planes[index] = _resize_plane(plane, shape[1], shape[2])
        volume = planes
    if len(volume) == shape[0]:
        return volume
    deep = np.empty(shape, np.float32)
    for row in range(shape[1]):
        deep[:, row] = _resize_plane(volume[:, row], shape[0], shape[2])
    return deep


def resize_classes(classes: Array, shape: Shape) -> Array:
    """Give each new voxel the class that covers most of it. A tie goes to the lesion."""
    # Growing repeats voxels. Interpolation would round a lesion of one voxel away.
    for axis, (old, new) in enumerate(zip(classes.shape, shape, strict=True)):
        if new > old:
            classes = classes.take(((np.arange(new) + 0.5) * old / new).astype(int), axis)
    if classes.shape == shape:
        return np.ascontiguousarray(classes)
    resized, best = np.zeros(shape, np.uint8), resize(classes == 0, shape) - 1e-4
    for number in np.unique(classes[classes > 0]):
        cover = resize(classes == number, shape)
        resized[cover > best] = number
        np.maximum(best, cover, out=best)
    return resized


def _resize_plane(plane: Array, height: int, width: int) -> Array:
    shrinks = height <= plane.shape[0] and width <= plane.shape[1]
    interpolation = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(np.ascontiguousarray(plane, np.float32), (width, height), interpolation=interpolation)
