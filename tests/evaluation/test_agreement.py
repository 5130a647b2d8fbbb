import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from score_samples import case_totals

from speckseg.evaluation.agreement import LIMITS, load_and_count_agreement

# Peak flow by a large and by a mini meter, from Bland and Altman (Lancet 1986).
LARGE = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
MINI = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]


def test_the_limits_are_bland_and_altmans_and_the_icc_is_pingouins():
    found = load_and_count_agreement(case_totals(LARGE, MINI))["load"]
    assert found["mean_difference"]["mean"] == pytest.approx(-2.1, abs=0.05)
    assert (found["upper_limit"]["mean"] - found["lower_limit"]["mean"]) / 3.92 == pytest.approx(38.8, abs=0.05)
    assert [found["icc"]["mean"], *found["icc"]["f_ci95"]] == pytest.approx([0.945928, 0.857411, 0.980079], abs=1e-6)
    assert found["icc"]["ci95"][0] < found["icc"]["mean"] < found["icc"]["ci95"][1]


def test_a_constant_offset_lowers_the_icc():
    assert load_and_count_agreement(case_totals(LARGE, np.add(LARGE, 200)))["load"]["icc"]["mean"] < 0.5


def test_repeating_a_patients_case_narrows_no_interval():
    once, repeated = (load_and_count_agreement(case_totals(LARGE, MINI, repeats=count))["load"] for count in (1, 9))
    assert repeated["mean_difference"]["ci95"] == pytest.approx(once["mean_difference"]["ci95"])
    assert repeated["icc"]["ci95"] == pytest.approx(once["icc"]["ci95"], abs=0.01)
    assert repeated["icc"]["f_ci95"] is None


@pytest.mark.parametrize(
    ("first", "second", "icc", "reason"),
    [
        ([1, 2], [1, 3], None, "under 3 cases"),
        ([0.1] * 6, [0.1] * 6, None, "all values are equal"),
        ([1, 2, 3], [1, 2, 3], 1, "too few patients for an interval"),
        (LARGE, LARGE, 1, "no spread for an interval"),
    ],
)
def test_what_cannot_be_computed_has_a_reason(first, second, icc, reason):
    found = load_and_count_agreement(case_totals(first, second))["load"]["icc"]
    assert (found["mean"], found["ci95"], found["f_ci95"], found["reason"]) == (icc, None, None, reason)


def test_only_cases_that_both_sides_marked_have_a_percentage():
    found = load_and_count_agreement(case_totals([3, 30, 300, 5, 0], [1, 10, 100, 0, 0]))
    assert (found["load_percent"]["upper_limit"]["mean"], found["both_empty"], found["same_count"]) == (100, 1, 4)


def test_areas_and_volumes_are_not_pooled():
    found = load_and_count_agreement(case_totals([1, 2], [2, 3]) + case_totals([3, 9], [4, 8], unit="mm2"))
    assert found["load"]["icc"]["reason"] == "areas among volumes"
    assert found["load_percent"]["mean_difference"]["n"] == 4


@given(st.lists(st.tuples(*[st.integers(0, 10**7)] * 2), min_size=3, max_size=4))
def test_swapping_the_sides_changes_only_signs(pairs):
    first, second = np.transpose(pairs) * 0.37
    forth, back = (
        load_and_count_agreement(case_totals(*sides))["load"] for sides in ((first, second), (second, first))
    )
    assert forth["icc"] == back["icc"]
    assert [forth[name]["mean"] for name in LIMITS] == pytest.approx([-back[name]["mean"] for name in reversed(LIMITS)])
