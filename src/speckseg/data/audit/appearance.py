"""A volume's contrast in four numbers, which change little with its scale, its voxel size or a removed skull."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from speckseg.core.arrays import Array
from speckseg.core.image import Image
from speckseg.preprocessing.tissue import DARK_SHARE

MAX_CHANNELS = 8

_SAMPLES = 4000
_CORE_SHARE = 0.6  # Of the body's radius. It leaves out the scalp and the fat under the skin.
_STEP_SHARE = 0.08  # Of the core's radius: 4 mm in a head.
_LEAST_SPREADS = np.array([0.035, 0.09, 0.1, 0.1])
"""Scanners differ by this much, even if the training cases do not."""


class Appearance(BaseModel):
    """Of one channel, over the training cases."""

    model_config = ConfigDict(frozen=True)

    means: tuple[float, float, float, float]
    spreads: tuple[float, float, float, float]

    @classmethod
    def of(cls, measures: Sequence[Array]) -> Self:
        spreads = np.maximum(np.std(measures, axis=0), _LEAST_SPREADS)
        return cls(means=np.mean(measures, axis=0).round(3).tolist(), spreads=spreads.round(3).tolist())

    def distance(self, measures: Array) -> float:
        """In spreads. The training cases lie at about 1."""
        return float(np.sqrt(np.mean(((measures - self.means) / self.spreads) ** 2)))


def contrast_measures(image: Image) -> Array:
    """(channels, 4), or no rows for a 2D image or a long run of volumes."""
    if image.grid.dims == 2 or image.channels > MAX_CHANNELS:
        return np.empty((0, 4))
    return np.array([_measures(channel, np.array(image.grid.spacing)) for channel in image.upright()])


def _measures(channel: Array, spacing: Array) -> list[float]:
    """How bright the smoothest tissue is, whether edges are bright, and how the two tails of the values compare.

    White matter, for one, is the brightest tissue in T1, the middle one in FLAIR and the darkest in T2.
    """
    points, radii = _core(channel)
    values = _at(channel, points)
    steps = np.diag(np.maximum(_STEP_SHARE * np.median(radii * spacing) / spacing, 1))
    roughness = np.sum([np.abs(_at(channel, points + step) - values) for step in (*steps, *-steps)], axis=0)
    brightness, edginess = _ranks(values), _ranks(roughness)
    darkest, dark, middle, bright, brightest = np.percentile(values, [2, 10, 50, 90, 98])
    return [
        brightness[edginess <= np.percentile(edginess, 25)].mean(),
        12 * np.mean((brightness - 0.5) * (edginess - 0.5)),
        (brightest - middle) / (brightest - darkest) if brightest > darkest else 0.5,
        (bright - middle) / (bright - dark) if bright > dark else 0.5,
    ]


def _core(channel: Array) -> tuple[Array, Array]:
    """Points of an ellipsoid in the middle of the tissue, and its radii in voxels."""
    random = np.random.default_rng(0)
    points = random.random((_SAMPLES, 3)) * np.subtract(channel.shape, 1)
    heights = _at(channel, points)
    heights -= np.percentile(heights, 1)
    tissue = points[heights >= DARK_SHARE * np.median(heights[heights >= heights.mean()])]
    radii = _CORE_SHARE * np.sqrt(5) * tissue.std(axis=0)
    directions = random.normal(size=(_SAMPLES, 3))
    reaches = np.cbrt(random.random(_SAMPLES)) / np.linalg.norm(directions, axis=1)
    return tissue.mean(axis=0) + directions * reaches[:, None] * radii, radii


def _at(channel: Array, points: Array) -> Array:
    indices = np.clip(points.round().astype(int), 0, np.subtract(channel.shape, 1))
    return np.asarray(np.nan_to_num(channel[tuple(indices.T)].astype(float), posinf=0, neginf=0))


def _ranks(values: Array) -> Array:
    """From 0 to 1. Equal values share a rank."""
    _, groups, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[groups] / len(values))
