import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from speckseg.detection.matching import Matches


@given(st.integers(0, 1000))
def test_a_curve_point_counts_what_a_table_of_links_shows(seed):
    random = np.random.default_rng(seed)
    lesions, candidates = random.integers(0, 7, 2)
    touches = random.random((lesions, candidates)) < 0.2
    counted = random.random(lesions) < 0.8
    large_enough, is_kept = random.random((2, candidates)) < 0.7
    hits = (touches[:, is_kept].any(axis=1) & counted).sum()
    false_alarms = (~touches.any(axis=0) & large_enough & is_kept).sum()
    assert Matches(np.argwhere(touches), counted, large_enough).curve_point(is_kept) == (hits, false_alarms)
