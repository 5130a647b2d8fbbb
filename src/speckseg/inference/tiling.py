"""Cover a working volume with overlapping patches, and blend their probabilities slice by slice."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from speckseg.config.preprocessing import PreprocessingConfig
from speckseg.core.arrays import Array
from speckseg.core.parallel import ordered_map
from speckseg.model.runtimes.interface import Runtime, probabilities_of
from speckseg.preprocessing.working_grid import slab_slices

OVERLAP = 0.25
BELL_WIDTH = 0.35
"""The deviation of a tile's Gaussian weights, as a share of half its side."""

_NEGLIGIBLE_LOGIT = -9.0
_BATCHES_AT_ONCE = 2  # One is cut while the other runs.

_Span = tuple[slice, Array]
"""Where a tile lies along one axis, and its blending weights there."""
_Tile = tuple[_Span, ...]


def predict_slices(volume: Array, config: PreprocessingConfig, runtime: Runtime) -> Iterator[Array | None]:
    """For each slice of (channels, depth, height, width) its probabilities (classes, height, width), or None for 0.

    Only the slices under the current row of tiles are held.
    """
    depth, height, width = shape = volume.shape[1:]
    before = [max(0, side - size) // 2 for side, size in zip(config.patch, shape, strict=True)]
    if any(side > size for side, size in zip(config.patch, shape, strict=True)):
        after = np.maximum(np.subtract(config.patch, shape), 0) - before
        volume = np.pad(volume, [(0, 0), *zip(before, after.tolist(), strict=True)])
    blended: dict[int, Array] = {}
    finished = before[0]

    def finish(stop: int) -> Iterator[Array | None]:
        for number in range(finished, min(stop, before[0] + depth)):
            plane = blended.pop(number, None)
            yield None if plane is None else plane[:, before[1] : before[1] + height, before[2] : before[2] + width]

    for tile, found in _predicted_tiles(volume, config, runtime):
        (depths, by_depth), (rows, by_row), (columns, by_column) = tile
        yield from finish(depths.start)
        finished = max(finished, depths.start)
        weighted = found.reshape(-1, *config.patch) * (by_depth[:, None, None] * by_row[:, None] * by_column)
        for number, part in enumerate(weighted.swapaxes(0, 1), depths.start):
            if number not in blended:
                blended[number] = np.zeros((len(part), *volume.shape[2:]), np.float32)
            blended[number][:, rows, columns] += part
    yield from finish(volume.shape[1])


def _predicted_tiles(volume: Array, config: PreprocessingConfig, runtime: Runtime) -> Iterator[tuple[_Tile, Array]]:
    """In the order of depth, the tiles in which the network sees anything."""

    def run(batch: Sequence[tuple[_Tile, Array]]) -> list[tuple[_Tile, Array]]:
        outputs = runtime(np.stack([patch for _, patch in batch]))
        return [
            (tile, probabilities_of(logits[None])[0])
            for (tile, _), logits in zip(batch, outputs, strict=True)
            if not logits.max() < _NEGLIGIBLE_LOGIT
        ]

    spans = list(map(_spans, volume.shape[1:], config.patch, strict=True))
    patches = ((tile, _patch_at(volume, tile, config)) for tile in itertools.product(*spans))
    varied = ((tile, patch) for tile, patch in patches if not _is_blank(patch))
    batches = iter(lambda: list(itertools.islice(varied, runtime.batch_size)), [])
    is_large = math.prod(map(len, spans)) > 2 * runtime.batch_size
    return itertools.chain.from_iterable(ordered_map(run, batches, _BATCHES_AT_ONCE) if is_large else map(run, batches))


@functools.lru_cache(64)
def _spans(size: int, side: int) -> list[_Span]:
    """Evenly spread tiles whose weights favour their centres and sum to one everywhere."""
    count = math.ceil((size - side) / max(1, side * (1 - OVERLAP))) + 1
    places = [slice(start, start + side) for start in np.linspace(0, size - side, count).round().astype(int).tolist()]
    bell = np.exp(-0.5 * (np.linspace(-1, 1, side) / BELL_WIDTH) ** 2).astype(np.float32)
    total = np.zeros(size, np.float32)
    for place in places:
        total[place] += bell
    return [(place, bell / total[place]) for place in places]


def _is_blank(patch: Array) -> bool:
    """Air and padding hold nothing to find."""
    by_channel = patch.reshape(len(patch), -1)
    return bool((by_channel == by_channel[:, :1]).all())


def _patch_at(volume: Array, tile: _Tile, config: PreprocessingConfig) -> Array:
    depths, rows, columns = (place for place, _ in tile)
    if config.network_dims == 3:
        return volume[:, depths, rows, columns]
    slab = volume[:, slab_slices(depths.start, volume.shape[1], config), rows, columns]
    return slab.reshape(-1, *config.patch[1:])
