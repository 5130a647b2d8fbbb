"""Rotation and zoom. One map of the plane serves every slice, which OpenCV warps far faster than 3D."""

import math

import cv2
import numpy as np

from speckseg.config.augmentation import AugmentationConfig
from speckseg.core.arrays import Array
from speckseg.preprocessing.resampling import as_float32

_INTERPOLATIONS = {"linear": cv2.INTER_LINEAR, "nearest": cv2.INTER_NEAREST}
_UNWARPED_SHARE = 0.2  # Prediction sees uninterpolated voxels, so training must too.


def random_plane_map(config: AugmentationConfig, random: np.random.Generator) -> Array:
    """A 2x2 matrix from steps in the patch to steps in the image, both as (row, column)."""
    if random.random() < _UNWARPED_SHARE:
        return np.eye(2)
    angle = math.radians(random.uniform(-config.rotation_degrees, config.rotation_degrees))
    low, high = np.log(config.zoom)
    stretch = random.uniform(-1, 1) * (high - low) / 8
    scales = np.exp(-random.uniform(low, high) + np.array([stretch, -stretch]))
    rotation = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    return np.asarray(rotation * scales)


def warp_planes(
    planes: Array, matrix: Array, origin: Array, shape: tuple[int, ...], interpolation: str = "linear"
) -> Array:
    """Sample (..., rows, columns) at `matrix @ (row, column) + origin`. Outside lies 0."""
    by_x_and_y = np.column_stack([matrix[::-1, ::-1], origin[::-1]])
    sources = as_float32(planes).reshape(-1, *planes.shape[-2:])
    warped = np.empty((len(sources), *shape), np.float32)
    for source, target in zip(sources, warped, strict=True):
        cv2.warpAffine(source, by_x_and_y, shape[::-1], target, _INTERPOLATIONS[interpolation] | cv2.WARP_INVERSE_MAP)
    return warped.reshape(*planes.shape[:-2], *shape)
