from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from score_samples import blobs, boxes, metrics, score

from speckseg.core import chunks


def test_an_empty_prediction_gets_the_worst_of_everything():
    found = metrics(boxes(), boxes((3, 9)), (2, 1, 1))
    assert found.pop("hd") == found.pop("hd95") == pytest.approx(np.linalg.norm([16, 10, 80]))
    assert found.pop("volume_error") == 1
    assert set(found.values()) == {0}


def test_the_brats_rules():
    # Two parts within three dilations, a speck of 48 mm³, a miss and a false alarm.
    found = metrics(boxes((0, 6), (10, 16), (70, 75)), boxes((0, 6), (10, 16), (30, 33), (50, 56)), protocol="brats")
    assert (found["lesion_dice"], found["lesion_hd95"]) == pytest.approx((1 / 3, 2 * 374 / 3))
    assert metrics(boxes(), boxes(), protocol="brats") == {
        "dice": 1,
        "hd95": 0,
        "lesion_dice": 1,
        "lesion_hd95": 0,
        "false_positives_per_case": 0,
    }
    assert metrics(boxes(), boxes((0, 9)), protocol="brats")["hd95"] == 374


@pytest.mark.parametrize(
    ("protocol", "outcomes"),
    [
        ("brats", ["found", "below minimum size"]),
        ("brats-meningioma", ["found", "missed", "below minimum size"]),
        ("brats-metastases", ["found", "missed", "missed"]),
    ],
)
def test_the_brats_tasks_differ_in_dilation_and_minimum_size(protocol, outcomes):
    _, lesions = score(boxes((0, 6)), boxes((0, 6), (10, 16), (30, 31)), protocol=protocol)
    assert [lesion.outcome for lesion in lesions] == outcomes


@settings(max_examples=10)
@given(st.integers(0, 999))
def test_scores_do_not_depend_on_the_size_of_the_slabs(seed):
    truth = blobs(seed, (8, 16, 20))
    probability = np.random.default_rng(seed).random(truth.shape, np.float32)
    (whole,), whole_lesions = score(probability > 0.9, truth, probability=probability)
    with mock.patch.object(chunks, "CHUNK_VOXELS", 97):
        (parted,), parted_lesions = score(probability > 0.9, truth, probability=probability)
    assert (parted.metrics, parted_lesions) == (pytest.approx(whole.metrics), whole_lesions)
    assert all(np.array_equal(parted.tallies[name], tally) for name, tally in whole.tallies.items())


def test_adam_leaves_an_empty_prediction_out_of_hd95():
    found = metrics(boxes(), boxes((10, 14)), protocol="adam")
    assert (found["dice"], "hd95" in found) == (0, False)


def test_adam_needs_the_centre_within_the_radius():
    truth = boxes((10, 14))
    assert metrics(boxes((11, 16)), truth, protocol="adam")["lesion_recall"] == 1
    found = metrics(boxes((13, 40)), truth, protocol="adam")
    assert (found["lesion_recall"], found["false_positives_per_case"]) == (0, 1)


@pytest.mark.parametrize(("protocol", "name", "value"), [("cfanet", "hd", 1.0), ("pranet", "mae", 16 / 800)])
def test_the_papers_protocols_score_the_slices_that_hold_the_target(protocol, name, value):
    predicted = boxes((12, 22))
    predicted[7] = True
    rows, _ = score(predicted, boxes((10, 20)), (3, 0.5, 0.5), protocol=protocol)
    assert [(row.slice, row.size_ratio) for row in rows] == [(number, 40 / 800) for number in range(2, 6)]
    assert [row.metrics[name] for row in rows] == pytest.approx([value] * 4)
