"""Cover a working volume with overlapping patches, and blend their probabilities slice by slice."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from speckseg.config.preprocessing import SIDE_STEPS, PreprocessingConfig
from speckseg.core.arrays import Array
from speckseg.core.parallel import ordered_map
from speckseg.model.runtimes.interface import Runtime, probabilities_of
from speckseg.preprocessing.working_grid import slab_slices

OVERLAP = 0.25
"""Of the patch, however large the tiles are."""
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
    sides = [_tile_side(size, side, config) for size, side in zip(shape, config.patch, strict=True)]
    padding = np.maximum(np.subtract(sides, shape), 0)
    before = (padding // 2).tolist()
    if padding.any():
        volume = np.pad(volume, [(0, 0), *zip(before, (padding - before).tolist(), strict=True)])
    blended: dict[int, Array] = {}
    finished = before[0]

    def finish(stop: int) -> Iterator[Array | None]:
        for number in range(finished, min(stop, before[0] + depth)):
            plane = blended.pop(number, None)
            yield None if plane is None else plane[:, before[1] : before[1] + height, before[2] : before[2] + width]

    for tile, found in _predicted_tiles(volume, sides, config, runtime):
        (depths, by_depth), (rows, by_row), (columns, by_column) = tile
        yield from finish(depths.start)
        finished = max(finished, depths.start)
        weights = by_depth[:, None, None] * by_row[:, None] * by_column
        weighted = found.reshape(-1, *weights.shape) * weights
        for number, part in enumerate(weighted.swapaxes(0, 1), depths.start):
            if number not in blended:
                blended[number] = np.zeros((len(part), *volume.shape[2:]), np.float32)
            blended[number][:, rows, columns] += part
    yield from finish(volume.shape[1])


def _predicted_tiles(
    volume: Array, sides: Sequence[int], config: PreprocessingConfig, runtime: Runtime
) -> Iterator[tuple[_Tile, Array]]:
    """In the order of depth, the tiles in which the network sees anything."""

    def run(batch: Sequence[tuple[_Tile, Array]]) -> list[tuple[_Tile, Array]]:
        outputs = runtime(np.stack([patch for _, patch in batch]))
        return [
            (tile, probabilities_of(logits[None])[0])
            for (tile, _), logits in zip(batch, outputs, strict=True)
            if not logits.max() < _NEGLIGIBLE_LOGIT
        ]

    spans = list(map(_spans, volume.shape[1:], sides, config.patch, strict=True))
    batch_size = max(1, runtime.batch_size * math.prod(config.patch) // math.prod(sides))
    patches = ((tile, _patch_at(volume, tile, config)) for tile in itertools.product(*spans))
    varied = ((tile, patch) for tile, patch in patches if not _is_blank(patch))
    batches = iter(lambda: list(itertools.islice(varied, batch_size)), [])
    is_large = math.prod(map(len, spans)) > 2 * batch_size
    return itertools.chain.from_iterable(ordered_map(run, batches, _BATCHES_AT_ONCE) if is_large else map(run, batches))


def _tile_side(size: int, patch_side: int, config: PreprocessingConfig) -> int:
    """The shortest side with which the fewest tiles cover `size`."""
    step = SIDE_STEPS[config.network_dims]
    longest = int(patch_side * config.tile_growth) if patch_side > 1 else 1
    choices = range(patch_side, longest + 1, step)
    return min(choices, key=lambda side: _tile_count(size, side, patch_side))


def _tile_count(size: int, side: int, patch_side: int) -> int:
    return math.ceil(max(0, size - side) / max(1, side - OVERLAP * patch_side)) + 1


@functools.lru_cache(64)
def _spans(size: int, side: int, patch_side: int) -> list[_Span]:
    """Evenly spread tiles whose weights favour their centres and sum to one everywhere."""
    count = _tile_count(size, side, patch_side)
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
    return slab.reshape(-1, *slab.shape[-2:])
