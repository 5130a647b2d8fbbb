"""A lesion, and its measures."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.boxes import Box
from speckseg.core.chunks import chunk_ranges
from speckseg.core.components import Components, coordinates
from speckseg.core.diameters import measure_diameters
from speckseg.core.grid import Grid
from speckseg.core.image import Image

_COPY_FROM_SHARE = 0.05


@dataclass(frozen=True)
class LesionMeasures:
    """What the tables say of a lesion. Lengths are in `unit`: mm where the spacing is known, otherwise px."""

    label: str
    centre: tuple[float, float, float]
    """World (x, y, z) in RAS millimetres, or a 2D image's (column, row, 0)."""
    voxels: int
    size: float
    """Volume, or area in a 2D image."""
    longest_diameter: float
    confidence: float
    """The chance that it is a true lesion or, from a model without a calibration, its mean probability."""
    unit: str
    _: KW_ONLY
    axial_diameter: float | None = None
    """The longest within one axial slice, or within a 2D image. Earlier prediction folders lack this and the rest."""
    perpendicular_diameter: float | None = None
    slice: int | None = None
    """Where those two lie: an index of the file's array, along the axis from foot to head or back."""
    mean_intensity: float | None = None
    peak_intensity: float | None = None


@dataclass(frozen=True)
class Lesion(LesionMeasures):
    id: int
    """Within its result, from 1 for the most confident."""
    indices: tuple[Array, ...] = field(compare=False, repr=False)
    """Of its voxels in the result's mask, one array for each axis."""

    @property
    def box(self) -> Box:
        return tuple(slice(int(along.min()), int(along.max()) + 1) for along in self.indices)


def measure_lesions(
    components: Components, confidences: Array, grid: Grid, label: str, image: Image | None = None
) -> list[LesionMeasures]:
    """`image` lies on the grid. Without it, there are no intensities and no slice."""
    if not components.count:
        return []
    diameters = measure_diameters(components, grid)
    slices = means = peaks = [None] * components.count
    if image:
        means, peaks = _intensities(components, image)
    if image and grid.dims == 3:
        slices = switch_slice_order(diameters.depths, image).tolist()
    centres = grid.position(components.centres).tolist()
    voxels = components.voxels.tolist()
    voxel_size = grid.voxel_size
    longest = diameters.longest.tolist()
    axial = diameters.axial.tolist()
    perpendicular = diameters.perpendicular.tolist()
    return [
        LesionMeasures(
            label=label,
            centre=tuple(centres[index]),
            voxels=voxels[index],
            size=voxels[index] * voxel_size,
            longest_diameter=longest[index],
            confidence=confidence,
            unit=grid.unit,
            axial_diameter=axial[index],
            perpendicular_diameter=perpendicular[index],
            slice=slices[index],
            mean_intensity=means[index],
            peak_intensity=peaks[index],
        )
        for index, confidence in enumerate(confidences.tolist())
    ]


def switch_slice_order(slices: Array, volume: Image) -> Array:
    """From depths of the upright grid to the file's own slice numbers, or back."""
    depth_of_first = volume.upright_points(np.zeros((1, 3), int))[0, 0]
    return np.asarray(np.abs(slices - depth_of_first))


def shown_channels(image: Image) -> Array:
    """A picture's three colours, or else the first channel, upright."""
    voxels = image.upright()
    return voxels if len(voxels) == 3 and image.affine is None else voxels[:1]


def _intensities(components: Components, image: Image) -> tuple[list[Any], list[Any]]:
    """Each lesion's mean and highest value, with colours averaged. None where it covers no finite value."""
    channels = shown_channels(image)
    sums, counts = np.zeros((2, components.count))
    peaks = np.full(components.count, -np.inf)
    for chunk in chunk_ranges(len(components.owners)):
        values = _values_at(channels, components.flat_indices[chunk])
        is_finite = np.isfinite(values)
        values[~is_finite] = 0
        # Reducing each run of one lesion first is much faster in a flooded scan.
        starts = np.flatnonzero(np.diff(components.owners[chunk], prepend=-1))
        owners = components.owners[chunk][starts]
        np.add.at(sums, owners, np.add.reduceat(values, starts))
        np.add.at(counts, owners, np.add.reduceat(is_finite, starts, dtype=float))
        values[~is_finite] = -np.inf
        np.maximum.at(peaks, owners, np.maximum.reduceat(values, starts))
    unknown = np.array(None)
    return np.where(counts, sums / counts.clip(1), unknown).tolist(), np.where(counts, peaks, unknown).tolist()


def _values_at(channels: Array, flat_indices: Array) -> Array:
    """The mean of the channels at ascending indices."""
    area = channels[0, 0].size
    first, last = flat_indices[[0, -1]] // area
    slab = channels[:, first : last + 1]
    if len(flat_indices) >= _COPY_FROM_SHARE * slab[0].size:  # Copying the slices then beats finding each voxel.
        values = slab.reshape(len(slab), -1).take(flat_indices - first * area, axis=1)
    else:
        values = channels[:, *coordinates(flat_indices, channels.shape[1:])]
    return np.asarray(values[0] if len(values) == 1 else values.mean(axis=0, dtype=float), float)
