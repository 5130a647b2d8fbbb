"""Work through a long array in parts, so that temporary arrays stay small however large the scan is."""

from collections.abc import Iterator

from speckseg.core.arrays import Array

SLAB_VOXELS = 2**20


def slabs(flat: Array) -> Iterator[Array]:
    """Consecutive views of a flat array."""
    for start in range(0, len(flat), SLAB_VOXELS):
        yield flat[start : start + SLAB_VOXELS]
