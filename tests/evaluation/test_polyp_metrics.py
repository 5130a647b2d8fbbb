import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import ball
from scipy import ndimage
from score_samples import blobs

from speckseg.evaluation.polyp_metrics import polyp_scores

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
