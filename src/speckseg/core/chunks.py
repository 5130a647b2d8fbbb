"""Work through a long array in parts, so that temporary arrays stay small however large the scan is."""

from collections.abc import Iterator

from speckseg.core.arrays import Array

SLAB_VOXELS = 2**20


def slab_ranges(length: int) -> Iterator[slice]:
    for start in range(0, length, SLAB_VOXELS):
        yield slice(start, min(length, start + SLAB_VOXELS))


def slabs(flat: Array) -> Iterator[Array]:
    """Consecutive views of a flat array."""
    return (flat[part] for part in slab_ranges(len(flat)))
