"""An image's range of intensities, and whether it is that of CT."""

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.components import coordinates
from speckseg.core.image import Image

_INTENSITY_SAMPLES = 20_000

_AIR_HU = (-3100, -850)


def sampled_intensities(image: Image, flat_indices: Array | None = None) -> Array:
    """(channels, 3): the percentiles 0.5, 50 and 99.5, of these upright voxels or of all."""
    if flat_indices is None:
        flat_indices = np.random.default_rng(0).integers(np.prod(image.grid.shape), size=_INTENSITY_SAMPLES)
    step = 1 + (len(flat_indices) - 1) // _INTENSITY_SAMPLES
    places = coordinates(flat_indices[::step], image.grid.shape)
    values = np.array([channel[places] for channel in image.upright()], np.float32)
    np.nan_to_num(values, copy=False, posinf=0, neginf=0)
    values.sort()  # Sorting first is faster than leaving the selection to np.percentile.
    return np.asarray(np.percentile(values, [0.5, 50, 99.5], axis=1, overwrite_input=True).T)


def looks_like_ct(intensities: Array) -> bool:
    """From one channel's percentiles: air lies near -1000, and tissue near 0."""
    return bool(_AIR_HU[0] <= intensities[0] <= _AIR_HU[1] and -200 < intensities[2] < 4000)
