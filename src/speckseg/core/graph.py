"""Groups of linked things."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def linked_groups(count: int, pairs: ArrayLike) -> NDArray[np.intp]:
    """Number `count` things from 0, in order of appearance, so that the two of each pair share a number."""
    from scipy.sparse import csgraph, csr_array

    firsts, seconds = np.asarray(pairs, np.intp).reshape(-1, 2).T
    links = csr_array((np.ones(len(firsts)), (firsts, seconds)), shape=(count, count))
    return csgraph.connected_components(links, directed=False)[1].astype(np.intp)
