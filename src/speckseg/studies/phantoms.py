"""Synthetic angiography: bright vessels in noisy tissue, with small aneurysms on their walls."""

import numpy as np
from scipy import ndimage

from speckseg.core.arrays import Array
from speckseg.core.image import Image

SHAPE = (72, 72, 48)
SPACING_MM = 0.5
_VESSELS = 7
_ANEURYSM_DIAMETERS_MM = (1.3, 5.5)


def phantom(aneurysms: int, random: np.random.Generator) -> tuple[Image, Image]:
    """A scan and its mask."""
    vessels = np.zeros(SHAPE, np.float32)
    bulges = np.zeros(SHAPE, np.float32)
    walls = []
    for _ in range(_VESSELS):
        path = _centreline(random)
        radius = random.uniform(0.9, 2.0)
        for point in path:
            _paint_ball(vessels, point, radius)
        inside = ((path > 8) & (path < np.subtract(SHAPE, 8))).all(axis=1)
        headings = np.gradient(path, axis=0)
        walls += [(point, heading, radius) for point, heading in zip(path[inside], headings[inside], strict=True)]
    for index in random.choice(len(walls), aneurysms, replace=False):
        point, heading, vessel_radius = walls[index]
        radius = np.exp(random.uniform(*np.log(_ANEURYSM_DIAMETERS_MM))) / 2 / SPACING_MM
        outward = np.cross(heading, random.normal(size=3))
        _paint_ball(bulges, point + outward / np.linalg.norm(outward) * (vessel_radius + 0.6 * radius), radius)

    tissue = ndimage.gaussian_filter(random.normal(size=SHAPE), 5)
    blood = ndimage.gaussian_filter(np.maximum(vessels, random.uniform(0.65, 1) * bulges), 0.6)
    scan = 120 + 20 * tissue / tissue.std() + 330 * blood + random.normal(0, 28, SHAPE)
    affine = np.diag([SPACING_MM] * 3 + [1])
    mask = ((bulges > 0.5) & (vessels <= 0.5)).astype(np.uint8)
    return Image(np.abs(scan * random.uniform(0.7, 1.4)).astype(np.int16), affine), Image(mask, affine)


def _centreline(random: np.random.Generator) -> Array:
    """A winding path of unit steps through the middle of the volume."""
    steps = 2 * max(SHAPE)
    drift = random.normal(size=3)
    winding = ndimage.gaussian_filter1d(random.normal(size=(steps, 3)), 7, axis=0)
    headings = drift / np.linalg.norm(drift) + 2.2 * winding
    path = np.cumsum(headings / np.linalg.norm(headings, axis=1, keepdims=True), axis=0)
    return np.asarray(path - path[steps // 2] + random.uniform(0.25, 0.75, 3) * SHAPE)


def _paint_ball(volume: Array, centre: Array, radius: float) -> None:
    low = np.clip(centre - (radius + 2), 0, SHAPE).astype(int)
    high = np.clip(centre + (radius + 2), 0, SHAPE).astype(int)
    box = tuple(map(slice, low, high, strict=True))
    if volume[box].size:
        distance = np.sqrt(sum((axis - middle) ** 2 for axis, middle in zip(np.ogrid[box], centre, strict=True)))
        np.maximum(volume[box], np.clip(radius + 0.5 - distance, 0, 1), out=volume[box])
