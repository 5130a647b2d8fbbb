import numpy as np
import pytest

from speckseg.evaluation.records import Subject
from speckseg.evaluation.statistics import mean_estimate, share_estimate, sign_flip_p_value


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


@pytest.mark.parametrize(
    ("hits", "count", "interval"), [(81, 263, [0.2553, 0.3662]), (0, 20, [0, 0.1611]), (1, 29, [0.0061, 0.1718])]
)
def test_a_share_has_wilsons_interval(hits, count, interval):
    """The examples of Newcombe (Statistics in Medicine 1998)."""
    subjects = [Subject(str(index), str(index), "1") for index in range(count)]
    found = share_estimate(subjects, [index < hits for index in range(count)])
    assert found["ci95"] == pytest.approx(interval, abs=5e-5)


def test_a_patients_cases_count_for_more_the_less_they_agree():
    subjects = [Subject(str(index), str(index // 10), "1") for index in range(200)]
    alike, mixed = (np.ptp(share_estimate(subjects, [i // run % 2 for i in range(200)])["ci95"]) for run in (10, 1))
    assert alike == pytest.approx(0.401, abs=1e-3)  # That of 10 in 20.
    assert 0.137 < mixed < 0.15  # That of 100 in 200, widened for having only 20 patients.
