"""Bring a channel's intensities to the scale that a network was trained on."""

import itertools

import cv2
import numpy as np

from speckseg.core.arrays import Array

MAX_DEVIATIONS = 30
_STATISTICS_SAMPLES = 200_000


def without_strays(channel: Array, centre: float, limit: float) -> Array:
    """Replace each voxel that lies over `limit` from the tissue's centre and from its neighbours, as hot pixels do.

    The channel itself comes back if there is none, and otherwise a copy.
    """
    cleaned = channel
    for depth, plane in enumerate(channel):
        values: Array = np.ascontiguousarray(plane, np.uint8 if plane.dtype == np.uint8 else np.float32)
        if centre - limit <= values.min() and values.max() <= centre + limit:
            continue
        stands_out = cv2.absdiff(values, cv2.medianBlur(values, 3)) > limit
        rows, columns = np.divmod(np.flatnonzero(stands_out), plane.shape[1])
        is_extreme = np.abs(values[rows, columns].astype(np.float32) - centre) > limit
        rows, columns = rows[is_extreme], columns[is_extreme]
        neighbours = np.sort(_neighbours(channel, depth, rows, columns), axis=0)
        # One neighbour may be a stray too. With two alike, the voxel is part of a line or a lesion.
        is_stray = (values[rows, columns] > neighbours[-2] + limit) | (values[rows, columns] < neighbours[1] - limit)
        if is_stray.any():
            cleaned = channel.copy() if cleaned is channel else cleaned
            cleaned[depth, rows[is_stray], columns[is_stray]] = neighbours[len(neighbours) // 2, is_stray]
    return cleaned


def _neighbours(channel: Array, depth: int, rows: Array, columns: Array) -> Array:
    """(neighbours, voxels). At an edge, those on the other side count twice."""
    in_plane = (-1, 0, 1)
    in_depth = in_plane if len(channel) > 1 else (0,)
    steps = np.array([step for step in itertools.product(in_depth, in_plane, in_plane) if any(step)])
    indices = []
    for step, index, side in zip(steps.T, (depth, rows, columns), channel.shape, strict=True):
        reflected = np.pad(np.arange(side), 1, "reflect")
        indices.append(reflected[step[:, None] + index + 1])
    return np.asarray(channel[tuple(indices)], np.float32)


def whole_image_levels(channel: Array) -> tuple[float, float]:
    """The mean and standard deviation of the normalisation 'mean-std'."""
    step = (channel.size // _STATISTICS_SAMPLES) | 1  # Odd, so that it does not keep to a few columns.
    values = channel.ravel()[::step].astype(np.float64)
    content = values[values > values.min()]
    if 0.02 * len(values) < len(content) < 0.9 * len(values) and content.std() > 0.1 * values.std():
        values = content
    return float(values.mean()), float(values.std()) or 1.0


def apply_window(channel: Array, low: float, high: float) -> None:
    np.clip(channel, low, high, out=channel)
    standardise(channel, (low + high) / 2, (high - low) / 4)


def standardise(channel: Array, centre: float, deviation: float) -> None:
    channel -= centre
    channel /= deviation
    np.clip(channel, -MAX_DEVIATIONS, MAX_DEVIATIONS, out=channel)
