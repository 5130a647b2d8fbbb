import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from mask_samples import FLAT_SHAPE
from samples import ball

from speckseg.io.palette import indices_are_labels


@given(st.integers(0, 999), st.booleans())
def test_a_palette_gives_the_lesion_in_either_order(seed, background_first):
    random = np.random.default_rng(seed)
    lesion = ball(FLAT_SHAPE, random.uniform(0, 60, 2), random.uniform(1, 15))
    colours = np.array([(0, 0, 0), random.integers(1, 256, 3)])[:: 1 if background_first else -1]
    indices = (lesion == background_first).astype(np.uint8)
    read = indices > 0 if indices_are_labels(indices, colours) else colours[indices].any(axis=-1)
    assert np.array_equal(read, lesion)
