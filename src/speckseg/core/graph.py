"""Groups of linked things."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def linked_groups(count: int, pairs: NDArray[Any]) -> NDArray[np.intp]:
    """Number `count` things from 0, in order of appearance, so that the two of each pair share a number."""
    from scipy.sparse import csgraph, csr_array

    links = csr_array((np.ones(len(pairs)), (pairs[:, 0], pairs[:, 1])), shape=(count, count))
    return csgraph.connected_components(links, directed=False)[1].astype(np.intp)
