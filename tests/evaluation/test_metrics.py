from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import ball
from scipy import ndimage

from speckseg import Image
from speckseg.core import chunks
from speckseg.evaluation import lesion_distances
from speckseg.evaluation.distances import surface_scores
from speckseg.evaluation.lesion_scores import Matcher
from speckseg.evaluation.matching import Detection
from speckseg.evaluation.polyp_metrics import polyp_scores
from speckseg.evaluation.protocols import score_class
from speckseg.evaluation.records import Masks, Rules, Subject
from speckseg.evaluation.sizes import size_curve, watershed
from speckseg.evaluation.statistics import mean_estimate, sign_flip_p_value
from speckseg.evaluation.sweeps import REDUCERS, recall_at


def score(predicted, truth, spacing=(1, 1, 1), probability=None, **rules):
    grid = Image(truth.T, np.diag([*spacing[::-1], 1])).grid
    return score_class(Subject("a", "a", "1"), Masks(predicted, truth, grid, probability), Rules(**rules))


def metrics(*arguments, **options):
    return score(*arguments, **options)[0][0].metrics


def boxes(*spans, shape=(8, 10, 80)):
    """Boxes of 4x4 voxels across, between the given columns."""
    mask = np.zeros(shape, bool)
    for start, stop in spans:
        mask[2:6, 2:6, start:stop] = True
    return mask


def blobs(seed, shape):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)
    return field > np.percentile(field, 85)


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


def test_an_empty_prediction_gets_the_worst_of_everything():
    found = metrics(boxes(), boxes((3, 9)), (2, 1, 1))
    assert found.pop("hd") == found.pop("hd95") == pytest.approx(np.linalg.norm([16, 10, 80]))
    assert found.pop("volume_error") == 1
    assert set(found.values()) == {0}


def test_a_healthy_case_has_false_alarms_and_nothing_else():
    assert metrics(boxes((1, 3), (9, 12)), boxes()) == {"false_positives_per_case": 2}


def test_a_large_hit_does_not_hide_small_misses():
    found = metrics(boxes((0, 40), (75, 77)), boxes((0, 40), (50, 51), (55, 56), (60, 61)))
    assert found["dice"] > 0.9
    assert [found[f"lesion_{name}"] for name in ("recall", "precision", "f1", "dice")] == pytest.approx(
        [1 / 4, 1 / 2, 1 / 3, 1 / 5]
    )


def test_splits_and_merges():
    split, whole = boxes((0, 4), (6, 10)), boxes((0, 10))
    found = metrics(split, whole)
    assert (found["lesion_f1"], found["lesion_dice"]) == (1, pytest.approx(16 / 18))
    found = metrics(whole, split)
    assert (found["lesion_f1"], found["lesion_dice"]) == (1, pytest.approx(8 / 14))


def test_minimum_size_and_merge_distance():
    truth, predicted = boxes((0, 10), (12, 13)), boxes((0, 10), (40, 41))
    assert metrics(predicted, truth)["lesion_recall"] == 0.5
    assert metrics(predicted, truth, merge_distance=3)["lesion_recall"] == 1
    (row,), lesions = score(predicted, truth, min_size=17)
    assert (row.metrics["lesion_recall"], row.metrics["false_positives_per_case"]) == (1, 0)
    assert [lesion.outcome for lesion in lesions] == ["found", "below minimum size"]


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


@settings(max_examples=10)
@given(st.integers(0, 999))
def test_scores_do_not_depend_on_the_size_of_the_slabs(seed):
    truth = blobs(seed, (8, 16, 20))
    probability = np.random.default_rng(seed).random(truth.shape, np.float32)
    (whole,), whole_lesions = score(probability > 0.9, truth, probability=probability)
    with mock.patch.object(chunks, "SLAB_VOXELS", 97):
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


def test_aupr_and_froc():
    truth = boxes((0, 2), (10, 12))
    probability = (0.9 * boxes((0, 2)) + 0.6 * boxes((20, 22)) + 0.3 * boxes((10, 12))).astype(np.float32)
    (row,), _ = score(probability > 0.5, truth, probability=probability)
    assert REDUCERS["aupr"](row.tallies["aupr"]) == pytest.approx(0.5 * 1 + 0.5 * 2 / 3)
    assert [recall_at(row.tallies["froc"], rate) for rate in (0.5, 1)] == [0.5, 1]
    assert REDUCERS["froc"](row.tallies["froc"]) == pytest.approx((3 * 0.5 + 4) / 7)


SQUARE = np.zeros((64, 64), bool)
SQUARE[20:31, 24:35] = True


@pytest.mark.parametrize(
    ("predicted", "truth", "expected"),
    [
        (SQUARE, SQUARE, (0.996318, 0.996209, 1, 1, 1.000244, 0)),
        (np.roll(SQUARE, 3, 1), SQUARE, (0.724656, 0.569312, 0.749795, 0.781669, 0.987681, 0.016113)),
        (SQUARE & False, SQUARE, (0.000224, 0.000115, 0, 0.485229, 0.250061, 0.029541)),
        (SQUARE & False, SQUARE & False, (0, 0, 0, 1, 1.000244, 0)),
    ],
)
def test_polyp_metrics_equal_pysodmetrics_values(predicted, truth, expected):
    for level in (255, 40):  # The map is stretched.
        found = polyp_scores(predicted * np.uint8(level), truth)
        values = found.mdice, found.miou, found.weighted_f, found.s_measure, found.e_curve.max(), found.mae
        assert values == pytest.approx(expected, abs=2e-6)


@given(st.integers(0, 999))
def test_weighted_f_equals_its_definition(seed):
    truth = ball((150, 300), np.random.default_rng(seed).uniform(0, 150, 2), 20)
    levels = (255 * ndimage.gaussian_filter((np.roll(truth, 4, 0) | blobs(seed, truth.shape)).astype(float), 2)).astype(
        np.uint8
    )
    error = np.abs((levels - levels.min()) / np.ptp(levels) - truth)
    distance, nearest = ndimage.distance_transform_edt(~truth, return_indices=True)
    inside = np.minimum(error, ndimage.gaussian_filter(error[tuple(nearest)], 5, radius=3, mode="constant"))[
        truth
    ].sum()
    outside = (error * (2 - 0.5 ** (distance / 5)))[~truth].sum()
    recall, precision = 1 - inside / truth.sum(), (truth.sum() - inside) / (truth.sum() - inside + outside)
    assert polyp_scores(levels, truth).weighted_f == pytest.approx(
        2 * recall * precision / (recall + precision), abs=1e-5
    )


def test_s_measure_is_defined_for_a_lesion_in_the_last_row():
    truth = np.zeros((9, 9), bool)
    truth[-1, 2:5] = True
    assert polyp_scores(truth * np.uint8(255), truth).s_measure == pytest.approx(1)


def test_intervals_resample_patients_not_cases():
    values = np.repeat(np.random.default_rng(0).random(10), 25)
    by_case, by_patient = (
        mean_estimate([Subject(str(i), str(i // size), "1") for i in range(250)], values) for size in (1, 25)
    )
    assert by_case["mean"] == pytest.approx(by_patient["mean"])
    assert np.ptp(by_case["ci95"]) == pytest.approx(2 * 1.96 * values.std() / np.sqrt(250), rel=0.1)
    assert np.ptp(by_patient["ci95"]) > 4 * np.ptp(by_case["ci95"])


def test_classes_weigh_equally():
    subjects = [Subject(str(index), str(index), label) for index, label in enumerate("aaab")]
    assert mean_estimate(subjects, [1, 1, 1, 0])["mean"] == 0.5


def test_the_sign_flip_test():
    subjects = [Subject(str(index), str(index), "1") for index in range(40)]
    assert sign_flip_p_value(subjects[:5], [0.1] * 5) == 2 / 32
    assert sign_flip_p_value(subjects, [0.1] * 40) < 0.001
    assert sign_flip_p_value(subjects, [0.1, -0.1] * 20) == sign_flip_p_value(subjects, [0] * 40) == 1


def test_intervals_start_at_the_smallest_size():
    points = size_curve([0.03, 0.07, 0.09, 0.2], [0.2, 0.4, 0.8, 1], 0.05)["points"]
    assert [(point["n"], point["mean"]) for point in points] == [(2, pytest.approx(0.3)), (1, 0.8), (1, 1)]


def test_the_watershed_is_found_only_where_scores_fall():
    sizes, noise = np.geomspace(1, 100, 200), np.random.default_rng(0).normal(0, 0.05, 200)
    assert watershed(sizes, 0.9 + 0.3 * np.minimum(np.log(sizes / 8), 0) + noise) == pytest.approx(8, rel=0.15)
    assert watershed(sizes, 0.9 + noise) is None
