"""An image's range of intensities, and whether it is that of CT."""

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.components import coordinates
from speckseg.core.image import Image

_INTENSITY_SAMPLES = 20_000
_PERCENTS = np.array([0.5, 50, 99.5])

_AIR_HU = (-3100, -850)


def sampled_intensities(image: Image, flat_indices: Array | None = None) -> Array:
    """(channels, 3): the percentiles 0.5, 50 and 99.5, of these upright voxels or of all."""
    if flat_indices is None:
        flat_indices = np.random.default_rng(0).integers(np.prod(image.grid.shape), size=_INTENSITY_SAMPLES)
    step = 1 + (len(flat_indices) - 1) // _INTENSITY_SAMPLES
    sampled = flat_indices[::step]
    if image.affine is None:  # Its channels flatten without a copy, and one index is faster than three.
        values = np.array([channel.reshape(-1)[sampled] for channel in image.upright()], np.float32)
    else:
        places = coordinates(sampled, image.grid.shape)
        values = np.array([channel[places] for channel in image.upright()], np.float32)
    return _percentiles(np.nan_to_num(values, copy=False, posinf=0, neginf=0))


def _percentiles(rows: Array) -> Array:
    """What `np.percentile` gives for each row. Its selection takes several times as long as sorting."""
    ascending = np.sort(rows)
    last = rows.shape[1] - 1
    positions = last * (_PERCENTS / 100)
    below = positions.astype(int)
    share = positions - below
    low = ascending[:, below]
    high = ascending[:, np.minimum(below + 1, last)]
    return np.asarray(np.where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share)))


def looks_like_ct(intensities: Array) -> bool:
    """From one channel's percentiles: air lies near -1000, and tissue near 0."""
    return bool(_AIR_HU[0] <= intensities[0] <= _AIR_HU[1] and -200 < intensities[2] < 4000)
