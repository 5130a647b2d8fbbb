"""From a study's finished runs to its tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from speckseg.api.compare import compare_folders, write_comparison
from speckseg.core.ownership import OutputFolder
from speckseg.core.storage import link
from speckseg.data.cases import safe_file_name
from speckseg.evaluation.protocols import PROTOCOLS
from speckseg.report.page import REPORT_FILE
from speckseg.studies.runs import STUDY_SOURCE, Run
from speckseg.studies.study_file import Study


def tabulate(study: Study, test: str, runs: Sequence[Run]) -> dict[str, Any]:
    """The table of one test set, from runs on its data set that have been scored."""
    summaries = [run.summary(test) for run in runs]
    metrics = PROTOCOLS[study.protocol].metrics
    rows = []
    for name in dict.fromkeys(run.row for run in runs):
        descriptions = [run.description() for run in runs if run.row == name]
        steps = [each["steps"] for each in descriptions if each["steps"] is not None]
        by_seed = {run.seed: summary for run, summary in zip(runs, summaries, strict=True) if run.row == name}
        scores = list(by_seed.values())
        rows.append(
            {
                "name": name,
                **descriptions[0],
                "steps": round(fmean(steps)) if steps else None,
                "seeds": list(by_seed),
                "metrics": {
                    key: _over_seeds([each["metrics"][key] for each in scores if key in each["metrics"]])
                    for key in scores[0]["metrics"]
                },
                "by_size": {
                    bins[0]["name"]: _over_seeds([entry["metrics"][metrics[0]] for entry in bins])
                    for bins in zip(*(each["by_size"] for each in scores), strict=True)
                },
                "published": dict(zip(metrics, study.published.get(test, {}).get(name, ()), strict=False)),
            }
        )
    data = runs[0].data
    return {
        "data": data.name,
        "test": test,
        "folds": [fold for fold in data.fold_numbers if fold is not None],
        "scored_on": data.scored_on,
        "cases": summaries[0]["cases"],
        "unit": summaries[0]["unit"],
        "rows": rows,
        "comparisons": [] if study.measures else _compare(study, test, runs),
    }


def _over_seeds(estimates: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """One seed keeps its interval over patients. Several give the mean and standard deviation of their means."""
    means = [estimate["mean"] for estimate in estimates if estimate["mean"] is not None]
    if len(means) < 2:
        defined = (estimate for estimate in estimates if estimate["mean"] is not None)
        return {**next(defined, estimates[0]), "sd": None}
    return {"mean": fmean(means), "ci95": None, "n": estimates[0]["n"], "sd": stdev(means)}


def _compare(study: Study, test: str, runs: Sequence[Run]) -> list[str]:
    """One paired comparison for each seed. Returns a link to each report."""
    reports = []
    output = runs[0].output
    for seed in dict.fromkeys(run.seed for run in runs):
        evaluations = {run.row: run.evaluation_folder(test) for run in runs if run.seed == seed}
        if len(evaluations) > 1:
            folder = Path(output, "comparisons", *map(safe_file_name, (runs[0].data.name, test, f"seed-{seed}")))
            with OutputFolder(folder, runs[0].overwrite).staged(STUDY_SOURCE) as scratch:
                write_comparison(scratch, *compare_folders(evaluations, study.size_interval))
            reports.append(link(folder / REPORT_FILE, output))
    return reports
