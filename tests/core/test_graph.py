import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csgraph, csr_array

from speckseg.core.graph import linked_groups


@given(st.integers(1, 300), st.floats(0, 2), st.integers(0, 1000))
def test_groups_are_scipys(count, links_each, seed):
    pairs = np.random.default_rng(seed).integers(count, size=(int(links_each * count), 2))
    links = csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    assert np.array_equal(linked_groups(count, pairs), csgraph.connected_components(links, directed=False)[1])
