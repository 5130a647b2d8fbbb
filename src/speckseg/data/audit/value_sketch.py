"""A few quantiles of a case's values, from which the Dice of any threshold follows without the image."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from speckseg.config.preprocessing import Surround
from speckseg.core.arrays import Array
from speckseg.core.boxes import box_shape
from speckseg.core.components import Components, coordinates
from speckseg.data.audit.markable import Markable, lattice
from speckseg.preprocessing.tissue import Channels, Tissue

# Dense in both tails, where the few healthy voxels lie that outnumber a small lesion.
_TAIL_SHARES = np.concatenate([[0], np.geomspace(1e-5, 0.1, 24), np.linspace(0.15, 0.45, 7)])
SHARES = np.concatenate([_TAIL_SHARES, [0.5], 1 - _TAIL_SHARES[::-1]])
_HEALTHY_SAMPLES = (10_000, 250_000)
_VOXELS_A_SAMPLE = 32
_LESION_SAMPLES = 2000


@dataclass(frozen=True, eq=False)
class ValueSketch:
    """Its parts are the healthy tissue, and then each class. So a class's number is its index."""

    quantiles: Array
    """(parts, channels, SHARES), of the markable voxels."""
    markable_voxels: Array
    """For each part."""
    class_voxels: Array
    """For each class, the markable or not."""
    levels: Mapping[Surround, Sequence[tuple[float, float]]]
    """Each channel's centre and deviation, by which a case is standardised."""

    def channel_index(self, channel: int) -> int:
        """A grey image among colour images has one channel for all three."""
        return min(channel, self.quantiles.shape[1] - 1)

    def tissue_level(self, channel: int, surround: Surround) -> tuple[float, float]:
        return self.levels[surround][self.channel_index(channel)]

    def quantile(self, part: int, channel: int, share: float) -> float:
        return float(np.interp(share, SHARES, self.quantiles[part, self.channel_index(channel)]))

    def voxels_below(self, channel: int, values: Array) -> Array:
        """(parts, values)."""
        rows = self.quantiles[:, self.channel_index(channel)]
        return np.asarray(self.markable_voxels[:, None] * [np.interp(values, row, SHARES) for row in rows])


def sketch_values(
    channels: Channels, classes: Array, lesions: Sequence[Components], tissues: Mapping[Surround, Tissue]
) -> ValueSketch:
    markable = Markable.of(channels, tissues)
    parts = [_healthy_part(channels, classes, markable), *(_class_part(channels, found, markable) for found in lesions)]
    quantiles, voxels = zip(*parts, strict=True)
    return ValueSketch(
        quantiles=np.array(quantiles, np.float32),
        markable_voxels=np.array(voxels),
        class_voxels=np.array([len(found.flat_indices) for found in lesions]),
        levels={surround: tissue.levels for surround, tissue in tissues.items()},
    )


def _healthy_part(channels: Channels, classes: Array, markable: Markable) -> tuple[Array, float]:
    box_voxels = math.prod(box_shape(markable.box))
    places = lattice(markable.box, int(np.clip(box_voxels / _VOXELS_A_SAMPLE, *_HEALTHY_SAMPLES)))
    sample = [channel[places].ravel() for channel in channels]
    counts = markable.among(sample) & (classes[places].ravel() == 0)
    return _quantiles(sample, counts), box_voxels * float(counts.mean())


def _class_part(channels: Channels, lesions: Components, markable: Markable) -> tuple[Array, float]:
    voxels = len(lesions.flat_indices)
    if not voxels:
        return np.zeros((len(channels), len(SHARES))), 0.0
    places = coordinates(lesions.flat_indices[:: math.ceil(voxels / _LESION_SAMPLES)], lesions.shape)
    sample = [channel[places] for channel in channels]
    counts = markable.among(sample)
    for along, side in zip(places, markable.box, strict=True):
        counts &= (along >= side.start) & (along < side.stop)
    return _quantiles(sample, counts), voxels * float(counts.mean())


def _quantiles(sample: Channels, counts: Array) -> Array:
    """By sorting, which is several times as fast as `np.quantile`."""
    if not counts.any():
        return np.zeros((len(sample), len(SHARES)))
    ascending = np.sort(np.array([values[counts] for values in sample], np.float32))
    return ascending[:, np.rint(SHARES * (ascending.shape[1] - 1)).astype(int)]
