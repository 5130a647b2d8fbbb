import numpy as np
import pytest
from score_samples import boxes, score

from speckseg.evaluation.sweeps import REDUCERS, recall_at


def test_aupr_and_froc():
    truth = boxes((0, 2), (10, 12))
    probability = (0.9 * boxes((0, 2)) + 0.6 * boxes((20, 22)) + 0.3 * boxes((10, 12))).astype(np.float32)
    (row,), _ = score(probability > 0.5, truth, probability=probability)
    assert REDUCERS["aupr"](row.tallies["aupr"]) == pytest.approx(0.5 * 1 + 0.5 * 2 / 3)
    assert [recall_at(row.tallies["froc"], rate) for rate in (0.5, 1)] == [0.5, 1]
    assert REDUCERS["froc"](row.tallies["froc"]) == pytest.approx((3 * 0.5 + 4) / 7)
