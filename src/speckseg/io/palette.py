"""What a palette picture means as a mask."""

import numpy as np

from speckseg.image import Array


def indices_are_labels(indices: Array, colours: Array) -> bool:
    """True unless an optimiser has reordered the palette, which shows as a black background away from index 0."""
    if not colours[0].any():
        return True
    used = np.flatnonzero(np.bincount(indices.ravel()))
    return bool(colours[used].any(axis=1).all())
