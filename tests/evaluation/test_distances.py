import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from score_samples import blobs, metrics


@given(st.integers(0, 999), st.tuples(*[st.floats(0.4, 3)] * 3))
def test_surface_scores_equal_those_of_distance_transforms(seed, spacing):
    masks = blobs(seed, (12, 20, 16)), blobs(seed + 1, (12, 20, 16))
    shells = [mask & ~ndimage.binary_erosion(mask) for mask in masks]
    directed = [ndimage.distance_transform_edt(~b, spacing)[a] for a, b in (shells, shells[::-1])]
    found = metrics(*masks, spacing, nsd_tolerance=2.345)
    assert found["hd"] == pytest.approx(max(map(np.max, directed)))
    assert found["hd95"] == pytest.approx(max(np.percentile(each, 95) for each in directed))
    assert found["nsd"] == pytest.approx(np.mean(np.concatenate(directed) <= 2.345))
    assert found["iou"] == pytest.approx((masks[0] & masks[1]).sum() / (masks[0] | masks[1]).sum())
