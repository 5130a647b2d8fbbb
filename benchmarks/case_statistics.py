"""speckseg's statistics of whole cases beside pingouin, scikit-learn and statsmodels, and how often its intervals hold.

It fails if a figure disagrees. Run it with `make benchmark-statistics`.
"""

import sys
from collections import defaultdict

import matplotlib.figure
import numpy as np
import pandas as pd
import pingouin
from scipy.special import ndtr
from sklearn.metrics import cohen_kappa_score, recall_score, roc_auc_score, roc_curve
from statsmodels.stats.proportion import proportion_confint

from speckseg.evaluation.agreement import LIMITS, intraclass_correlation, load_and_count_agreement
from speckseg.evaluation.records import Subject
from speckseg.evaluation.statistics import share_estimate
from speckseg.evaluation.totals import Burden, CaseTotals
from speckseg.evaluation.whole_cases import auc_estimate, diagnostic_accuracy, presence_agreement

TOLERANCE = 1e-9
STUDIES = 30
SIMULATIONS = 400


def subjects(patients, cases_each=1):
    return [Subject(str(number), str(number // cases_each), "lesion") for number in range(patients * cases_each)]


def random_study(random):
    """Counts and loads (cases, 2), with healthy cases and skewed loads, and scores that have ties."""
    size = int(random.integers(12, 200))
    rates = random.lognormal(0, 1, (size, 1)) * (np.arange(size) % 3 > 0)[:, None]
    counts = random.poisson(rates + 0.15, (size, 2))
    counts[:2] = [[0, 0], [1, 1]]
    loads = counts * random.lognormal(5, 1.5, (size, 1)) * random.lognormal([0.1, 0], 0.3, (size, 2))
    return counts, loads, random.beta(1 + 2 * (counts[:, 1] > 0), 2).round(1)


def oracle_icc(pairs):
    table = pd.DataFrame(pairs).reset_index().melt("index")
    found = pingouin.intraclass_corr(table, "index", "variable", "value").set_index("Type").loc["ICC(A,1)"]
    return found["ICC"], found["CI95"]


def oracle_limits(pairs):
    """pingouin only draws them."""
    axes = pingouin.plot_blandaltman(*pairs.T, confidence=None, ax=matplotlib.figure.Figure().add_subplot())
    return sorted(line.get_ydata()[0] for line in axes.lines[-3:])


def comparisons(counts, loads, scores):
    """The name of each figure and of its oracle, then ours and theirs."""
    totals = [
        CaseTotals(subject, *map(Burden, count.tolist(), load.tolist(), strict=True), "mm3", score)
        for subject, count, load, score in zip(subjects(len(counts)), counts, loads, scores.tolist(), strict=True)
    ]
    flagged, diseased = (counts > 0).T
    accuracy = diagnostic_accuracy(totals)
    for name, side in (("sensitivity", True), ("specificity", False)):
        yield name, "scikit-learn", accuracy[name]["mean"], recall_score(diseased, flagged, pos_label=side)
        hits = flagged[diseased == side] == side
        wilson = proportion_confint(hits.sum(), len(hits), method="wilson")
        yield f"{name}'s interval", "statsmodels", accuracy[name]["ci95"], wilson
    yield "AUC", "scikit-learn", accuracy["auc"]["mean"], roc_auc_score(diseased, scores)
    false_rates, true_rates, _ = roc_curve(diseased, scores, drop_intermediate=False)
    yield "ROC curve", "scikit-learn", list(accuracy["roc"].values()), [true_rates, 1 - false_rates]
    yield "kappa", "scikit-learn", presence_agreement(totals)["kappa"]["mean"], cohen_kappa_score(flagged, diseased)
    agreement = load_and_count_agreement(totals)
    for name, pairs in (("load", loads), ("count", counts)):
        icc, interval = oracle_icc(pairs)
        yield f"ICC of {name}", "pingouin", agreement[name]["icc"]["mean"], icc
        yield f"F interval of {name}", "pingouin", agreement[name]["icc"]["f_ci95"], interval
        limits = [agreement[name][limit]["mean"] for limit in LIMITS]
        yield f"Bland-Altman of {name}", "pingouin", limits, oracle_limits(pairs)


def check_against_oracles():
    pingouin.options["round.column.CI95"] = None
    random = np.random.default_rng(0)
    largest = defaultdict(float)
    for _ in range(STUDIES):
        for name, oracle, ours, theirs in comparisons(*random_study(random)):
            largest[name, oracle] = np.maximum(largest[name, oracle], np.abs(np.subtract(ours, theirs)).max())
    print("| Figure | Oracle | Largest difference |\n|---|---|---|")
    for (name, oracle), difference in largest.items():
        print(f"| {name} | {oracle} | {difference:.0e} |")
    return all(difference <= TOLERANCE for difference in largest.values())


def correlated(random, patients, cases_each):
    """Standard normal values, of whose variance 70% is the patient's."""
    own = random.normal(size=patients * cases_each)
    return np.sqrt(0.7) * np.repeat(random.normal(size=patients), cases_each) + np.sqrt(0.3) * own


def simulated_intervals(random, patients, cases_each):
    """The name of each interval, its ends, and the true value."""
    cases = subjects(patients, cases_each)

    def draw():
        return correlated(random, patients, cases_each)

    yield "Sensitivity", share_estimate(cases, (draw() < 1.3).tolist())["ci95"], ndtr(1.3)
    is_diseased = np.arange(len(cases)) < len(cases) / 2
    yield "AUC", auc_estimate(cases, is_diseased, draw() + 1.5 * is_diseased)["ci95"], ndtr(1.5 / np.sqrt(2))
    values = draw()[:, None] + 0.3 * np.column_stack([draw(), draw()])
    for name, pairs, true_icc in (
        ("normal", values, 1 / 1.09),
        ("skewed", np.exp(values), np.expm1(1) / np.expm1(1.09)),
    ):
        icc = intraclass_correlation(cases, pairs)
        yield f"ICC, {name}, bootstrap", icc["ci95"], true_icc
        yield f"ICC, {name}, F", icc["f_ci95"], true_icc


def report_coverage():
    designs = [(12, 1), (40, 1), (40, 5)]
    held = defaultdict(lambda: defaultdict(list))
    random = np.random.default_rng(0)
    for design in designs:
        for _ in range(SIMULATIONS):
            for name, ends, truth in simulated_intervals(random, *design):
                if ends:
                    held[name][design].append(ends[0] <= truth <= ends[1])
    print("\n| Share of 95% intervals that hold the true value | 12 patients | 40 | 40, with 5 cases each |")
    print("|---|---|---|---|")
    for name, found in held.items():
        cells = [f"{np.mean(found[design]):.0%}" if found[design] else "-" for design in designs]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    agrees = check_against_oracles()
    report_coverage()
    sys.exit(0 if agrees else "A figure differs from its oracle's.")
