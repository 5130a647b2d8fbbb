from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from samples import AFFINE
from scipy import ndimage

from speckseg import Image
from speckseg.core.components import find_components, join_nearby, surface
from speckseg.core.lesion import measure_lesions

masks = st.builds(
    lambda shape, share, seed: np.random.default_rng(seed).random(shape) < share,
    st.tuples(*[st.integers(1, 12)] * 3),
    st.sampled_from([0, 0.05, 0.15, 0.4, 0.9]),
    st.integers(0, 999),
)


@given(masks)
def test_components_equal_scipys(mask):
    labelled, count = ndimage.label(mask, np.ones((3, 3, 3)))
    found = find_components(mask)
    assert found.count == count
    assert np.array_equal(found.owners + 1, labelled[mask])


@given(masks)
def test_the_surface_is_what_erosion_removes(mask):
    squeezed = np.atleast_1d(mask.squeeze())
    inner = ndimage.binary_erosion(squeezed) if mask.size > 1 else squeezed
    assert np.array_equal(surface(mask.shape, np.flatnonzero(mask)), ~inner[squeezed])


@given(masks)
def test_a_flood_is_labelled_and_measured_as_a_sparse_mask_is(mask):
    def measured():
        found = find_components(mask)
        lesions = measure_lesions(found, np.ones(found.count), Image(mask.T, np.eye(4)).grid, "lesion")
        figures = [(lesion.voxels, lesion.longest_diameter, *lesion.centre) for lesion in lesions]
        return found.owners.tolist(), surface(mask.shape, found.flat_indices).tolist(), np.round(figures, 6).tolist()

    sparse = measured()
    with (
        mock.patch("speckseg.core.components._DENSE_FROM_VOXELS", 1),
        mock.patch("speckseg.core.chunks.CHUNK_VOXELS", 7),
    ):
        assert measured() == sparse


def test_the_merge_distance_is_in_millimetres():
    mask = np.zeros((9, 9, 9), bool)
    mask[0, 0, 0] = mask[2, 0, 0] = mask[0, 0, 2] = True
    grid = Image(mask, AFFINE).grid
    assert [join_nearby(find_components(mask), grid, distance).count for distance in (1.9, 2, 3)] == [3, 2, 1]
