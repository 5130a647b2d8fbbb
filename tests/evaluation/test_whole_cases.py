from dataclasses import replace

import numpy as np
import pytest
from score_samples import case_totals

from speckseg.evaluation.totals import Burden, overall_and_by_class
from speckseg.evaluation.whole_cases import diagnostic_accuracy, presence_agreement

# CT images rated from 1 to 5, from Hanley and McNeil (Radiology 1982), who find an area of 0.893.
RATINGS = np.concatenate([np.repeat(range(1, 6), counts) for counts in ([33, 6, 6, 11, 2], [3, 2, 2, 11, 33])])
IS_DISEASED = np.arange(109) >= 58


def rated(repeats=1):
    return case_totals(RATINGS >= 4, IS_DISEASED, scores=RATINGS / 5, repeats=repeats)


def test_the_figures_are_hanley_and_mcneils():
    found = diagnostic_accuracy(rated())
    assert (found["sensitivity"]["mean"], found["specificity"]["mean"]) == (44 / 51, 45 / 58)
    assert found["auc"]["mean"] == pytest.approx(0.893, abs=5e-4)
    assert np.ptp(found["auc"]["ci95"]) / 3.92 == pytest.approx(0.032, abs=0.003)  # Their standard error.
    roc = found["roc"]
    assert -np.trapezoid(roc["sensitivity"], roc["specificity"]) == pytest.approx(found["auc"]["mean"])


def test_repeating_a_patients_case_narrows_no_interval():
    once, repeated = diagnostic_accuracy(rated()), diagnostic_accuracy(rated(repeats=5))
    for name in ("sensitivity", "specificity", "auc"):
        assert repeated[name]["ci95"] == pytest.approx(once[name]["ci95"])


@pytest.mark.parametrize(
    ("truth", "scores", "reasons"),
    [
        ([1, 1], [1, 1], (None, "no healthy case", "no healthy case")),
        ([0, 0], [1, 1], ("no case with lesions", None, "no case with lesions")),
        ([0, 0, 1, 1], None, (None, None, "needs probability maps")),
        ([0, 0, 1, 1], [0, 1, 1, 1], (None, None, "too few patients for an interval")),
        ([0, 1] * 6, [0, 1] * 6, (None, None, "no spread for an interval")),
    ],
)
def test_what_cannot_be_computed_has_a_reason(truth, scores, reasons):
    found = diagnostic_accuracy(case_totals(truth, truth, scores=scores))
    assert tuple(found[name].get("reason") for name in ("sensitivity", "specificity", "auc")) == reasons


def test_a_case_with_only_small_lesions_is_neither_positive_nor_healthy():
    (entry,) = case_totals([1], [0])
    found = diagnostic_accuracy([replace(entry, second=Burden(0, 0, smaller_lesions=2))])
    assert (found["left_out"], found["false_positives"], found["true_positives"]) == (1, 0, 0)


def test_a_case_is_positive_for_any_class():
    totals = case_totals([1, 0], [0, 0], label="cyst") + case_totals([0, 0], [1, 0], label="tumour")
    found = overall_and_by_class(totals, diagnostic_accuracy)
    assert (found["true_positives"], found["true_negatives"]) == (1, 1)
    assert (found["by_class"]["cyst"]["false_positives"], found["by_class"]["tumour"]["false_negatives"]) == (1, 1)


def test_kappa_is_scikit_learns():
    assert presence_agreement(rated())["kappa"]["mean"] == pytest.approx(0.634105, abs=1e-6)
    assert presence_agreement(rated())["kappa"]["ci95"][0] > 0.4
    assert presence_agreement(case_totals([1] * 9 + [0], [0] + [1] * 9))["kappa"]["ci95"] is None
    assert presence_agreement(case_totals([1] * 6, [1] * 6))["kappa"]["reason"] == "one verdict for all cases"
