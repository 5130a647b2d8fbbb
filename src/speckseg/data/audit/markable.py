"""Which voxels a threshold may mark: all but the padding and the darkness around the tissue."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from speckseg.config.preprocessing import Surround
from speckseg.core.arrays import Array
from speckseg.core.boxes import Box, box_shape
from speckseg.preprocessing.tissue import Channels, Tissue, differs_from

_ROUGH_SAMPLES = 1000
_LEAST_DARK_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Markable:
    box: Box
    padding: tuple[float, ...]
    """Each channel's value in the corners that round tissue leaves in the box. Empty if they differ."""
    dark_below: float | None = None

    @classmethod
    def of(cls, channels: Channels, tissues: Mapping[Surround, Tissue]) -> Self:
        box = tissues["blank"].box
        ends = np.ix_(*([side.start, side.stop - 1] for side in box))
        corners = np.array([channel[ends].ravel() for channel in channels], float)
        usual = np.median(corners, axis=1)
        is_padded = (corners == usual[:, None]).all(axis=0).mean() > 0.5
        unpadded = cls(box, tuple(usual.tolist()) if is_padded else ())
        dimmest_tissue = float(tissues["dark"].values.max(axis=0).min())
        if usual.max() >= dimmest_tissue:
            return unpadded
        lit = replace(unpadded, dark_below=dimmest_tissue)
        sample = [channel[lattice(box, _ROUGH_SAMPLES)] for channel in channels]
        dark_share = unpadded.among(sample).mean() - lit.among(sample).mean()
        # A little darkness is no surround, and may be a lesion.
        return lit if dark_share > _LEAST_DARK_SHARE else unpadded

    def among(self, channels: Channels) -> Array:
        """For voxels of the box, in arrays of any one shape."""
        markable = differs_from(channels, [self.padding] if self.padding else [])
        if self.dark_below is not None:
            markable &= np.logical_or.reduce([part >= self.dark_below for part in channels])
        return markable


def lattice(box: Box, count: int) -> Box:
    """About this many voxels of the box, evenly spread within every slice."""
    step = max(1, round(math.sqrt(math.prod(box_shape(box)) / count)))
    # Centred, as a long step from the first row would meet only the surround.
    in_plane = (slice(side.start + (side.stop - side.start - 1) % step // 2, side.stop, step) for side in box[1:])
    return box[0], *in_plane
