"""From a study's finished runs to its tables."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from speckseg.api.compare import compare_folders, write_comparison
from speckseg.core.ownership import OutputFolder
from speckseg.core.storage import link
from speckseg.data.cases import safe_file_name
from speckseg.evaluation.folder import SUMMARY_FILE
from speckseg.evaluation.protocols import PROTOCOLS
from speckseg.networks.registry import network_spec
from speckseg.report.page import REPORT_FILE
from speckseg.studies.runs import STUDY_SOURCE, Run
from speckseg.studies.study_file import Study


def tabulate(study: Study, test: str, runs: Sequence[Run]) -> dict[str, Any]:
    """The table of one test set, from runs on its data set that have been scored."""
    summaries = [json.loads((run.evaluation_folder(test) / SUMMARY_FILE).read_text(encoding="utf-8")) for run in runs]
    metrics = PROTOCOLS[study.protocol].metrics
    rows = []
    for name in dict.fromkeys(run.row for run in runs):
        cards = [card for run in runs if run.row == name for card in run.cards()]
        by_seed = {run.seed: summary for run, summary in zip(runs, summaries, strict=True) if run.row == name}
        plan = cards[0].plan
        scores = list(by_seed.values())
        rows.append(
            {
                "name": name,
                "network": plan.network.name,
                "encoder": plan.network.encoder,
                "default_encoder": network_spec(plan.network.name).encoder,
                "pretrained": plan.network.pretrained,
                "steps": round(fmean(card.steps for card in cards)),
                "seeds": list(by_seed),
                "metrics": {
                    key: _over_seeds([each["metrics"][key] for each in scores]) for key in scores[0]["metrics"]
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
        "scored_on": data.scored_on,
        "cases": summaries[0]["cases"],
        "unit": summaries[0]["unit"],
        "rows": rows,
        "comparisons": _compare(study, test, runs),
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
