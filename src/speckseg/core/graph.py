"""Groups of linked things."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def linked_groups(count: int, pairs: ArrayLike) -> NDArray[np.intp]:
    """Number `count` things from 0, in order of appearance, so that the two of each pair share a number."""
    firsts, seconds = np.asarray(pairs, np.intp).reshape(-1, 2).T
    # Each thing points at the first of its group. SciPy's search takes longer to import than a scan takes to label.
    leaders = np.arange(count)
    while (is_apart := firsts != seconds).any():
        firsts, seconds = firsts[is_apart], seconds[is_apart]
        np.minimum.at(leaders, np.maximum(firsts, seconds), np.minimum(firsts, seconds))
        while ((further := leaders[leaders]) != leaders).any():
            leaders = further
        firsts, seconds = leaders[firsts], leaders[seconds]
    is_leader = leaders == np.arange(count)
    return np.cumsum(is_leader, dtype=np.intp).take(leaders) - 1
