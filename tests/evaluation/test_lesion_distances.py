from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from score_samples import blobs

from speckseg import Image
from speckseg.evaluation import lesion_distances
from speckseg.evaluation.distances import surface_scores
from speckseg.evaluation.lesion_scores import Matcher
from speckseg.evaluation.matching import Detection
from speckseg.evaluation.records import Masks, Rules


@settings(max_examples=15)
@given(st.integers(0, 999), st.tuples(*[st.floats(0.4, 3)] * 3))
def test_lesion_distances_equal_those_of_each_lesion_alone(seed, spacing):
    shape = (14, 33, 40)
    predicted = blobs(seed, shape) | blobs(seed + 1, shape)
    truth = ndimage.binary_dilation(np.random.default_rng(seed).random(shape) < 0.002)
    masks = Masks(predicted, truth, Image(truth.T, np.diag([*spacing, 1])).grid)
    matching = Matcher(masks, Rules(), Detection(dilations=1)).match(masks.predicted_indices)
    with mock.patch.object(lesion_distances, "_MIN_NESTED_VOXELS", 100):
        found = lesion_distances.lesion_hd95(matching, masks.grid)
    assert found.keys() == set(matching.links[:, 0])
    for lesion, distance in found.items():
        linked = np.isin(matching.predicted.owners, matching.links[matching.links[:, 0] == lesion, 1])
        pair = masks.predicted_indices[linked], masks.truth_indices[matching.truth.owners == lesion]
        assert distance == pytest.approx(surface_scores(*pair, masks.grid, 0).hd95)
