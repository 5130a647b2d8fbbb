import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco_masks

from speckseg.data.annotations.runs import counted_pixels, polygon_pixels, unpacked_counts

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

POLYGONS = arrays(float, st.tuples(st.integers(3, 8), st.just(2)), elements=st.floats(-5, 70))


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=60)))
def test_counts_decode_as_pycocotools_encodes_them(mask):
    text = coco_masks.encode(np.asfortranarray(mask, np.uint8))["counts"]
    assert np.array_equal(np.sort(counted_pixels(np.array(unpacked_counts(text)), mask.shape)), np.flatnonzero(mask))


@given(st.lists(POLYGONS, min_size=1, max_size=3))
def test_polygons_fill_as_in_pycocotools(polygons):
    parts = coco_masks.frPyObjects([polygon.ravel().tolist() for polygon in polygons], 50, 64)
    expected = np.flatnonzero(coco_masks.decode(parts).any(axis=2))
    assert np.array_equal(np.sort(polygon_pixels(polygons, (50, 64))), expected)
