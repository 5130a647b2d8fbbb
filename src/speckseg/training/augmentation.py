"""Random changes of a patch. One map of the plane serves every slice, which OpenCV warps far faster than 3D."""

import math

import cv2
import numpy as np

from speckseg.image import Array
from speckseg.planning.plan import Plan

_UNWARPED_SHARE = 0.2  # Prediction sees uninterpolated voxels, so training must too.
_BLURRED_SHARE = 0.2
_NOISY_SHARE = 0.1


def random_plane_map(plan: Plan, random: np.random.Generator) -> Array:
    """A 2x2 matrix from steps in the patch to steps in the image, both as (row, column)."""
    if random.random() < _UNWARPED_SHARE:
        return np.eye(2)
    angle = math.radians(random.uniform(-plan.rotation_degrees, plan.rotation_degrees))
    low, high = np.log(plan.zoom)
    stretch = random.uniform(-1, 1) * (high - low) / 8
    scales = np.exp(-random.uniform(low, high) + np.array([stretch, -stretch]))
    return np.asarray(np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]) * scales)


def warp_planes(planes: Array, matrix: Array, origin: Array, shape: tuple[int, ...]) -> Array:
    """Sample (..., rows, columns) at `matrix @ (row, column) + origin`. Outside lies 0."""
    by_x_and_y = np.column_stack([matrix[::-1, ::-1], origin[::-1]])
    sources = np.ascontiguousarray(planes, np.float32).reshape(-1, *planes.shape[-2:])
    warped = np.empty((len(sources), *shape), np.float32)
    for source, target in zip(sources, warped, strict=True):
        cv2.warpAffine(source, by_x_and_y, shape[::-1], target, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return warped.reshape(*planes.shape[:-2], *shape)


def jitter_intensities(patch: Array, plan: Plan, random: np.random.Generator) -> None:
    """Change a normalised (channels, depth, height, width) patch in place."""
    strength = plan.intensity_jitter
    if not strength:
        return
    if plan.image_dims == 2 and len(patch) == 3:
        grey = patch.mean(axis=0)
        patch -= grey
        patch *= np.float32(np.exp(2 * strength * random.uniform(-1, 1)))
        patch += grey
    for channel, window, gain, shift in zip(patch, plan.windows, *_shared_and_own(len(patch), random), strict=True):
        scale = strength / 4 if window else strength  # CT values are calibrated.
        channel *= np.float32(np.exp(scale * gain))
        channel += np.float32(scale * shift)
    if random.random() < _BLURRED_SHARE:
        sigma_px = random.uniform(0.4, 0.4 + 3 * strength)
        for plane in patch.reshape(-1, *patch.shape[2:]):
            plane[:] = cv2.GaussianBlur(plane, (5, 5), sigma_px)
    if random.random() < _NOISY_SHARE:
        patch += random.standard_normal(patch.shape, np.float32) * np.float32(random.uniform(0, strength / 2))


def _shared_and_own(channels: int, random: np.random.Generator) -> Array:
    return random.uniform(-1, 1, (2, 1)) + 0.5 * random.uniform(-1, 1, (2, channels))
