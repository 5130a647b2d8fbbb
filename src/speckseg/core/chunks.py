"""Work through a long array in parts, so that temporary arrays stay small however large the scan is."""

from collections.abc import Iterator

from speckseg.core.arrays import Array

CHUNK_VOXELS = 2**20


def chunk_ranges(length: int) -> Iterator[slice]:
    for start in range(0, length, CHUNK_VOXELS):
        yield slice(start, min(length, start + CHUNK_VOXELS))


def chunks(flat: Array) -> Iterator[Array]:
    """Consecutive views of a flat array."""
    return (flat[part] for part in chunk_ranges(len(flat)))
