import numpy as np
import pytest

from speckseg.evaluation.sizes import size_curve, watershed


def test_intervals_start_at_the_smallest_size():
    points = size_curve([0.03, 0.07, 0.09, 0.2], [0.2, 0.4, 0.8, 1], 0.05)["points"]
    assert [(point["n"], point["mean"]) for point in points] == [(2, pytest.approx(0.3)), (1, 0.8), (1, 1)]


def test_the_watershed_is_found_only_where_scores_fall():
    sizes, noise = np.geomspace(1, 100, 200), np.random.default_rng(0).normal(0, 0.05, 200)
    assert watershed(sizes, 0.9 + 0.3 * np.minimum(np.log(sizes / 8), 0) + noise) == pytest.approx(8, rel=0.15)
    assert watershed(sizes, 0.9 + noise) is None
