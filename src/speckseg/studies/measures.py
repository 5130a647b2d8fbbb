"""A study's one table: a figure for each of its measures and rows."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from speckseg.evaluation.folder import read_evaluation
from speckseg.evaluation.protocols import PROTOCOLS
from speckseg.evaluation.statistics import mean_estimate
from speckseg.studies.runs import Run
from speckseg.studies.study_file import HEALTHY_MARKED, Measure, Study


def tabulate_measures(study: Study, runs: Sequence[Run]) -> list[dict[str, Any]]:
    """Each run is of one fold. A measure without any figure is left out."""
    lines = []
    for name, measure in study.measures.items():
        its_runs = [run for run in runs if run.data.name == measure.data]
        if not its_runs:
            continue
        metric = measure.metric or PROTOCOLS[study.protocol].metrics[0]
        tests = [test for test in study.tests_of(measure) if test in its_runs[0].data.tests]
        rows = {
            row: _over_seeds([run for run in its_runs if run.row == row], tests, measure, metric)
            for row in dict.fromkeys(run.row for run in its_runs)
        }
        folds = sorted({fold for run in its_runs for fold in run.data.fold_numbers if fold is not None})
        if figures := {row: figure for row, figure in rows.items() if figure}:
            lines.append(
                {"name": name, "data": measure.data, "metric": metric, "tests": tests, "folds": folds, "rows": figures}
            )
    return lines


def _over_seeds(runs: Sequence[Run], tests: Sequence[str], measure: Measure, metric: str) -> dict[str, Any] | None:
    """A seed counts only once all its folds and test sets are scored, or its figure would be of other cases."""
    runs_by_seed = defaultdict(list)
    for run in runs:
        runs_by_seed[run.seed].append(run)
    by_seed = {}
    for seed, folds in runs_by_seed.items():
        if all(run.is_scored(test) for run in folds for test in tests):
            figures = [figure for run in folds for figure in _figures(run, tests, measure, metric)]
            if defined := [figure for figure in figures if figure is not None]:
                by_seed[seed] = fmean(defined)
    if not by_seed:
        return None
    spread = stdev(by_seed.values()) if len(by_seed) > 1 else None
    return {"mean": fmean(by_seed.values()), "sd": spread, "by_seed": by_seed}


def _figures(run: Run, tests: Sequence[str], measure: Measure, metric: str) -> list[float | None]:
    """One for each test set. Small targets are few in each, so those are pooled."""
    if measure.under_share is None:
        return [_figure(run.summary(test), metric) for test in tests]
    rows = [row for test in tests for row in read_evaluation(run.evaluation_folder(test))[0].rows]
    small = [row for row in rows if 0 < row.size_ratio < measure.under_share and metric in row.metrics]
    return [mean_estimate([row.subject for row in small], [row.metrics[metric] for row in small])["mean"]]


def _figure(summary: dict[str, Any], metric: str) -> float | None:
    if metric == HEALTHY_MARKED:
        healthy = summary["healthy"]
        return float(healthy["with_false_alarms"] / healthy["cases"]) if healthy["cases"] else None
    mean: float | None = summary["metrics"].get(metric, {}).get("mean")
    return mean
