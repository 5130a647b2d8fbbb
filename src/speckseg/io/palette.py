"""What a palette image means as a mask."""

import numpy as np

from speckseg.core.arrays import Array
from speckseg.io.border import surrounding_value

_INVERTING_GREYS = np.arange(255, -1, -1)[:, None]


def indices_are_labels(indices: Array, colours: Array) -> bool:
    """True unless an optimiser has reordered the palette, which moves the background away from index 0.

    A palette may also show index 0 as white or as any colour, as ImageJ's inverting one does. Its indices hold.
    """
    if not colours[0].any():
        return True
    surround = surrounding_value(indices)
    if surround == 0:
        return True
    if surround is not None:
        return bool(colours[int(surround)].any() and indices.all())
    if len(colours) == len(_INVERTING_GREYS) and (colours == _INVERTING_GREYS).all():
        return True
    used = np.flatnonzero(np.bincount(indices.ravel()))
    return bool(colours[used].any(axis=1).all())
