"""Cover a working volume with overlapping patches and blend their probabilities."""

import itertools
import math
from typing import Protocol

import numpy as np

from speckseg.image import Array
from speckseg.planning.plan import Plan

_OVERLAP = 0.25

_Span = tuple[slice, Array]
"""Where a tile lies along one axis, and its blending weights there."""


class Runtime(Protocol):
    batch_voxels: int

    def __call__(self, patches: Array) -> Array:
        """From a batch of the network's inputs to their logits."""


def probabilities_of(logits: Array) -> Array:
    """A softmax over (batch, classes, ...) and a background whose logit is 0."""
    shift = np.maximum(logits.max(axis=1, keepdims=True), 0)
    odds = np.exp(logits - shift)
    return np.asarray(odds / (odds.sum(axis=1, keepdims=True) + np.exp(-shift)))


def slab_slices(centre: int, depth: int, plan: Plan) -> Array:
    """The slices around `centre` that a 2D network sees. The end slices repeat."""
    return np.clip(np.add(centre, plan.slab_offsets), 0, depth - 1)


def predict_tiled(volume: Array, plan: Plan, classes: int, runtime: Runtime) -> Array:
    """From (channels, depth, height, width) to probabilities (classes, depth, height, width)."""
    margins = [max(0, side - size) for side, size in zip(plan.patch, volume.shape[1:], strict=True)]
    inner = [slice(margin // 2, margin // 2 + size) for margin, size in zip(margins, volume.shape[1:], strict=True)]
    if any(margins):
        volume = np.pad(volume, [(0, 0), *((margin // 2, margin - margin // 2) for margin in margins)])
    blended = np.zeros((classes, *volume.shape[1:]), np.float32)

    def add(tile: tuple[_Span, ...], probabilities: Array) -> None:
        (depths, by_depth), (rows, by_row), (columns, by_column) = tile
        weights = by_depth[:, None, None] * by_row[:, None] * by_column
        blended[:, depths, rows, columns] += probabilities.reshape(classes, *plan.patch) * weights

    def flush() -> None:
        for tile, probabilities in zip(tiles, probabilities_of(runtime(np.stack(patches))), strict=True):
            add(tile, probabilities)
        tiles.clear()
        patches.clear()

    tiles: list[tuple[_Span, ...]] = []
    patches: list[Array] = []
    blanks: dict[bytes, Array] = {}
    for tile in itertools.product(*map(_spans, volume.shape[1:], plan.patch)):
        patch = _cut(volume, tile, plan)
        planes = patch.reshape(len(patch), -1)
        if (planes == planes[:, :1]).all():  # Air and padding give one answer wherever they lie.
            key = planes[:, 0].tobytes()
            if key not in blanks:
                blanks[key] = probabilities_of(runtime(np.ascontiguousarray(patch[None])))[0]
            add(tile, blanks[key])
            continue
        tiles.append(tile)
        patches.append(patch)
        if len(tiles) * math.prod(plan.patch) >= runtime.batch_voxels:
            flush()
    if tiles:
        flush()
    return blended[(slice(None), *inner)]


def _spans(size: int, side: int) -> list[_Span]:
    """Evenly spread tiles whose weights favour their centres and sum to one everywhere."""
    count = math.ceil((size - side) / max(1, side * (1 - _OVERLAP))) + 1
    places = [slice(start, start + side) for start in np.linspace(0, size - side, count).round().astype(int).tolist()]
    bell = np.exp(-0.5 * (np.linspace(-1, 1, side) / 0.35) ** 2).astype(np.float32)
    total = np.zeros(size, np.float32)
    for place in places:
        total[place] += bell
    return [(place, bell / total[place]) for place in places]


def _cut(volume: Array, tile: tuple[_Span, ...], plan: Plan) -> Array:
    depths, rows, columns = (place for place, _ in tile)
    if plan.network_dims == 3:
        return volume[:, depths, rows, columns]
    slab = volume[:, slab_slices(depths.start, volume.shape[1], plan), rows, columns]
    return slab.reshape(-1, *plan.patch[1:])
