import numpy as np
import pytest

from speckseg.evaluation.records import Subject
from speckseg.evaluation.statistics import mean_estimate, sign_flip_p_value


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
