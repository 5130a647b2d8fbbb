"""Find images that are near copies of each other, and runs of frames from one video."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.graph import linked_groups
from speckseg.core.image import Image

_SIDE = 32
# The rim holds the black frame of endoscopes and fundus cameras, which all their images share.
_INNER = slice(5, -5)
_QUANTILES = slice(48, None, 97)  # Five of the inner pixels, once they are sorted.
_ALIKE_IMAGES = 0.8
_ALIKE_VOLUMES = 0.98  # Scans of different people are aligned and look alike; only a re-saved copy gets here.
_MIN_FOR_STATISTICS = 10
_BLOCK = 1024
_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)")


@dataclass(frozen=True, eq=False)
class Thumbnail:
    detail: Array
    """Coarse structure without brightness and contrast: near copies share it."""
    tone: Array
    """Colours and lighting: frames of one video share them, even after the camera has moved."""
    dims: int


def thumbnail(image: Image) -> Thumbnail:
    voxels = image.upright()
    stride = max(1, min(voxels.shape[2:]) // (4 * _SIDE))
    three_channels = np.arange(3) % len(voxels)
    middle_slice = voxels.shape[1] // 2
    planes = np.nan_to_num(voxels[three_channels, middle_slice, ::stride, ::stride])
    small = np.stack([cv2.resize(p.astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) for p in planes])
    grey = small.mean(axis=0)
    detail = (grey - cv2.GaussianBlur(grey, (0, 0), 3))[_INNER, _INNER]
    if not np.ptp(grey):  # Rounding in the blur would pass for structure.
        detail = np.zeros_like(detail)
    pixels = small[:, _INNER, _INNER].reshape(3, -1)
    colours = np.sort(pixels)[:, _QUANTILES]
    hues = np.sort(pixels / (np.abs(pixels).sum(axis=0) + 1))[:, _QUANTILES]
    lighting = cv2.resize(grey[_INNER, _INNER], (4, 4), interpolation=cv2.INTER_AREA)
    tone = np.concatenate([colours.ravel(), hues.ravel(), lighting.ravel()])
    return Thumbnail(_unit_length(detail.ravel()), tone, image.grid.dims)


def duplicate_groups(names: Sequence[str], thumbnails: Sequence[Thumbnail]) -> Array:
    """A group number for each image. Near copies share one, also through a chain of others."""
    if thumbnails[0].dims != 2:
        return _alike_groups(_details(thumbnails), _ALIKE_VOLUMES)
    groups = _alike_groups(_details(thumbnails), _ALIKE_IMAGES)
    for series in _numbered_series(names):
        tones = np.stack([thumbnails[index].tone for index in series])
        groups = _linked(groups, series[_video_links(tones)])
    return groups


def copy_groups(thumbnails: Sequence[Thumbnail], min_likeness: float) -> Array:
    """A group number for each image, shared by copies alone. Blank images, such as a scan's end slices, are none."""
    has_detail = np.array([entry.detail.any() for entry in thumbnails])
    return _alike_groups(_details(thumbnails) * has_detail[:, None], min_likeness)


def closest_relatives(
    names: Sequence[str], thumbnails: Sequence[Thumbnail], known: int
) -> Iterator[tuple[int, int, float]]:
    """For each later image that shares a group with one of the first `known`: both indices, and their likeness."""
    groups = duplicate_groups(names, thumbnails)
    details = _details(thumbnails)
    for index in range(known, len(names)):
        if (relatives := np.flatnonzero(groups[:known] == groups[index])).size:
            likeness = details[relatives] @ details[index]
            yield index, int(relatives[likeness.argmax()]), float(likeness.max())


def _alike_groups(details: Array, min_likeness: float) -> Array:
    """Every pair is compared, in square blocks so that memory does not grow with the pairs."""
    groups = np.arange(len(details))
    for start in range(0, len(details), _BLOCK):
        rows = slice(start, start + _BLOCK)
        for other_start in range(start, len(details), _BLOCK):
            columns = slice(other_start, other_start + _BLOCK)
            is_link = details[rows] @ details[columns].T > min_likeness
            is_link &= groups[rows, None] != groups[columns]  # In a video, nearly every pair is linked already.
            if is_link.any():
                groups = _linked(groups, np.argwhere(is_link) + np.array([start, other_start]))
    return groups


def _details(thumbnails: Sequence[Thumbnail]) -> Array:
    details = np.stack([entry.detail for entry in thumbnails])
    return _unit_length(details - details.mean(axis=0)) if len(details) >= _MIN_FOR_STATISTICS else details


def _numbered_series(names: Sequence[str]) -> list[Array]:
    """The indices of names that differ only in their last number, in the order of that number."""
    series = defaultdict(list)
    for index, name in enumerate(names):
        if match := _NUMBERED.fullmatch(name):
            series[match[1], match[3]].append((int(match[2]), index))
    return [np.array([i for _, i in sorted(found)]) for found in series.values() if len(found) >= _MIN_FOR_STATISTICS]


def _video_links(tones: Array) -> Array:
    """Pairs of nearby frames that look alike, if neighbours are far more alike than chance makes them."""
    tones = tones / np.maximum(tones.std(axis=0), 1e-6)
    first, second = np.random.default_rng(0).integers(len(tones), size=(2, 4000))
    rarely, seldom = np.percentile(np.linalg.norm(tones[first] - tones[second], axis=1)[first != second], [15, 20])
    gaps = {step: np.linalg.norm(tones[step:] - tones[:-step], axis=1) for step in (1, 2)}
    if np.mean(gaps[1] < rarely) < 0.5:
        return np.empty((0, 2), int)
    return np.concatenate([np.flatnonzero(gap < seldom)[:, None] + np.array([0, step]) for step, gap in gaps.items()])


def _linked(groups: Array, pairs: Array) -> Array:
    return np.asarray(linked_groups(len(groups), groups[pairs])[groups])


def _unit_length(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))
