"""Generated patients, with enough anatomy to be registered, scanned on any grid."""

import functools

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from speckseg.core.image import Image

_SIDE_MM = 64


@functools.cache
def _tissue(patient):
    """A blotchy egg, in voxels of 1 mm around the origin."""
    blotches = ndimage.gaussian_filter(np.random.default_rng(patient).normal(size=(_SIDE_MM,) * 3), 2)
    x, y, z = np.indices(blotches.shape) - _SIDE_MM / 2
    blotches = np.tanh(blotches / blotches.std())
    return (200 + 80 * blotches) * ((x / 24) ** 2 + (y / 29) ** 2 + (z / 21) ** 2 < 1 + 0.3 * blotches)


def centred(shape=(28, 32, 24), spacing=(2, 2, 2)):
    """A grid's shape and affine."""
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = -np.multiply(spacing, np.subtract(shape, 1)) / 2
    return shape, affine


def move(degrees=(0, 0, 0), shift_mm=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    matrix[:3, 3] = shift_mm
    return matrix


def scan(patient=0, grid=None, pose=None, balls=(), inverted=False, seed=0):
    """An image and its mask. `balls` are (centre, radius) in the patient, and `pose` takes the patient to the world."""
    shape, affine = grid or centred()
    pose = np.eye(4) if pose is None else pose
    places = np.moveaxis(np.indices(shape), 0, -1) @ affine[:3, :3].T + affine[:3, 3]
    values = ndimage.map_coordinates(_tissue(patient), np.moveaxis(places, -1, 0) + _SIDE_MM / 2, order=1)
    if inverted:
        values = np.minimum(3 * values, 480 - values)
    mask = np.zeros(shape, np.uint8)
    for centre, radius in balls:
        mask[np.linalg.norm(places - centre, axis=-1) <= radius] = 1
    values += 60 * mask + np.random.default_rng(seed).normal(20, 3, shape)
    return Image(values.astype(np.int16), pose @ affine), Image(mask, pose @ affine)


def retina(eye=0, degrees=0, zoom=1, shift_px=(0, 0), spots=(), side=160):
    """A photograph whose frame and shading stay put as the eye moves, and its mask. `spots` are (centre, radius)."""
    blotches = ndimage.gaussian_filter(np.random.default_rng(eye).normal(size=(400, 400)), 4)
    vessels = np.exp(-((4 * blotches / blotches.std()) ** 2))
    pixels = np.moveaxis(np.indices((side, side)), 0, -1) - (side - 1) / 2
    places = (pixels - shift_px) @ move((0, 0, degrees))[:2, :2] / zoom
    mask = np.zeros((side, side), np.uint8)
    for centre, radius in spots:
        mask[np.linalg.norm(places - centre, axis=-1) <= radius] = 255
    values = 1 - 0.3 * ndimage.map_coordinates(vessels, np.moveaxis(places, -1, 0) + 200, order=1) - 0.2 * (mask > 0)
    radius = np.linalg.norm(pixels, axis=-1) / (side / 2)
    values *= (1 - 0.4 * radius**2) * (radius < 1)
    return Image((values[..., None] * (240, 130, 60)).astype(np.uint8)), Image(mask)
