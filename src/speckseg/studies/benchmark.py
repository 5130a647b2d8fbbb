"""benchmark: rows x data sets x seeds, from a study file to its tables."""

import json
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from speckseg.api.options import Config, PathLike, as_list, plan_overrides, run_length
from speckseg.config.overrides import read_overrides
from speckseg.core import distributed
from speckseg.core.errors import InputError, raise_problems, unknown_name
from speckseg.core.ownership import OutputFolder
from speckseg.core.progress import log
from speckseg.core.storage import exclusive, write_json
from speckseg.data.names import folded
from speckseg.evaluation.folder import SUMMARY_FILE
from speckseg.model.runtimes.devices import resolve_device
from speckseg.networks.registry import network_options, network_spec
from speckseg.planning.presets.recipes import recipe_name
from speckseg.report.page import REPORT_FILE
from speckseg.report.study_page import RESULTS_FILES, write_study
from speckseg.studies.measures import tabulate_measures
from speckseg.studies.network_run import NetworkRun
from speckseg.studies.results import tabulate
from speckseg.studies.rival_run import RivalRun
from speckseg.studies.rivals.methods import require_installed
from speckseg.studies.runs import STUDY_SOURCE, Run
from speckseg.studies.study_data import StudyData, locate_data
from speckseg.studies.study_file import DataEntry, Study, find_study, read_study

FORMAT_VERSION = 1
_MARKER_FILE = "study.json"

type _Length = tuple[float | None, int | None]
"""Of a training: its budget in seconds, and its steps."""


def benchmark(
    study: PathLike,
    output: PathLike,
    *,
    data: PathLike | Sequence[str] | Mapping[str, PathLike] | None = None,
    row: str | Sequence[str] | None = None,
    network: str | Sequence[str] | None = None,
    seed: int | Sequence[int] | None = None,
    fold: int | None = None,
    budget: str | float | None = None,
    steps: int | None = None,
    stretch: float = 1.0,
    encoder: str | None = None,
    pretrained: bool | None = None,
    config: Config = None,
    device: str = "auto",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train and score every row of a study on its data sets and seeds, and tabulate them. Finished runs are kept.

    Args:
        study: A study's TOML file, or the name of a shipped study such as "caranet-table-2".
        output: The study's folder.
        data: Where the data sets lie, as a mapping or as NAME=PATH. A path alone is the study's one data set, or a
            folder that holds each under its name.
        row: Runs only these rows.
        network: Adds a row for each of these networks, built in or as module:callable.
        seed: In place of the study's seeds.
        fold: Of a cross-validation, runs only this fold.
        budget: The time for each training, in place of the study's, in seconds or as text such as "10m".
        steps: In place of a budget.
        stretch: Multiplies every budget, as for a slower or a faster machine.
        encoder: A timm name, for every row that takes an encoder.
        pretrained: False starts the encoders from random weights.
        config: Settings of the plan for every row, as a TOML file or a mapping. They win over the study's.
        device: "auto", "cpu", "mps", "cuda" or "cuda:N".
        overwrite: Also replaces files in `output` that were changed, or are not from this study.

    Returns:
        The summary, as in summary.json. A run that fails is listed under "failures" and stops no other.

    Raises:
        InputError: If the study, an argument or `output` is faulty, `output` holds runs with other settings or
            training data, or every run fails.
    """
    path = find_study(os.fspath(study))
    folder = Path(output)
    device = resolve_device(device)
    stated = read_study(path)
    if not 0 < stretch < math.inf:
        raise InputError("--stretch must be a number above 0.")
    lengths = {name: _length(stated, entry, budget, steps, stretch) for name, entry in stated.data.items()}
    notes: list[str] = []
    overrides = plan_overrides(config, encoder=encoder, pretrained=pretrained)
    rows = _rows(stated.rows, as_list(row), as_list(network))
    seeds = dict.fromkeys([seed] if isinstance(seed, int) else seed or stated.seeds)
    datasets = locate_data(stated.data, path.parent, _data_texts(data), fold, notes)
    if stated.measures:
        datasets = [part for found in datasets for part in found.by_fold()]

    def new_run(found: StudyData, name: str, number: int) -> Run:
        metrics = frozenset(each.metric or "" for each in stated.measures.values() if each.data == found.name)
        common = (found, name, number, stated.protocol, metrics if stated.measures else None, folder, overwrite)
        row_settings = found.entry.rows.get(name, rows[name])
        if "method" in row_settings:
            require_installed(row_settings["method"])
            return RivalRun(*common, row_settings["method"])
        settings = _settings(name, stated.settings | found.entry.settings | row_settings, overrides)
        return NetworkRun(*common, settings, *lengths[found.name])

    runs = [new_run(found, name, number) for number in seeds for found in datasets for name in rows]
    target = OutputFolder(folder, overwrite)

    def claim() -> None:
        _require_study_folder(folder, runs)
        lock.enter_context(exclusive(folder))
        target.require_free((SUMMARY_FILE, REPORT_FILE, *RESULTS_FILES), STUDY_SOURCE)
        with target.staged(STUDY_SOURCE) as scratch:
            write_json(scratch / _MARKER_FILE, stated.model_dump(mode="json"))

    def summarise() -> None:
        tables = [
            tabulate(stated, test, scored)
            for found in datasets
            for test in found.tests
            if (scored := [run for run in runs if run.data is found and run.is_scored(test)])
        ]
        if not tables:
            raise_problems(failures)
        summary: dict[str, Any] = {"format_version": FORMAT_VERSION, "title": stated.title, "protocol": stated.protocol}
        summary |= _length_summary({found.name: lengths[found.name] for found in datasets})
        summary |= {"measures": tabulate_measures(stated, runs), "tables": tables, "notes": notes, "failures": failures}
        with target.staged(STUDY_SOURCE) as scratch:
            write_study(scratch, summary)
            write_json(scratch / SUMMARY_FILE, summary)

    for note in notes:
        log.warning(note)
    with ExitStack() as lock:
        distributed.by_leader(claim)
        by_process = distributed.gathered(_finish(distributed.share_of(runs), device))
        failures = [failure for share in by_process for failure in share]
        distributed.by_leader(summarise)
    return dict(json.loads((folder / SUMMARY_FILE).read_text(encoding="utf-8")))


def _length(study: Study, entry: DataEntry, budget: str | float | None, steps: int | None, stretch: float) -> _Length:
    """The caller's, or else the data set's, or else the study's."""
    stated = [(budget, steps), (entry.budget, entry.steps), (study.budget, study.steps)]
    budget_s, steps = run_length(*next((pair for pair in stated if pair != (None, None)), (None, None)))
    if budget_s is None and stretch != 1:
        raise InputError("--stretch needs a budget for every data set. Give --budget, or leave it out.")
    return budget_s and budget_s * stretch, steps


def _length_summary(lengths: Mapping[str, _Length]) -> dict[str, Any]:
    """Each data set's length, and the common one if they agree."""
    first, *others = set(lengths.values())
    budget_s, steps = (None, None) if others else first
    by_data = {name: {"budget_s": length[0], "steps": length[1]} for name, length in lengths.items()}
    return {"budget_s": budget_s, "steps": steps, "lengths": by_data}


def _finish(runs: Sequence[Run], device: str) -> list[str]:
    failures = []
    for index, run in enumerate(runs, 1):
        log.info("Run %d of %d: %s.", index, len(runs), run)
        try:
            with distributed.alone():
                run.finish(device)
        except InputError as error:
            failures.append(f"{run}: {error}")
            log.warning(failures[-1])
    return failures


def _data_texts(data: PathLike | Sequence[str] | Mapping[str, PathLike] | None) -> list[str]:
    if isinstance(data, Mapping):
        return [f"{name}={os.fspath(path)}" for name, path in data.items()]
    return as_list(os.fspath(data) if isinstance(data, os.PathLike) else data)


def _rows(stated: Mapping[str, dict[str, Any]], wanted: list[str], added: list[str]) -> dict[str, dict[str, Any]]:
    by_folded = {folded(name): name for name in stated}
    for name in wanted:
        if folded(name) not in by_folded:
            raise unknown_name("row", name, stated)
    rows = {name: row for name, row in stated.items() if not wanted or folded(name) in map(folded, wanted)}
    if taken := [name for name in added if folded(name) in by_folded]:
        raise InputError(f"The study has a row '{taken[0]}' already. Pick it with --row.")
    return rows | {name: {"network": name} for name in added}


def _settings(row: str, stated: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Checked now, so that a slip in the last row does not wait for the first ones to train."""
    settings: dict[str, Any] = {"network": row} | stated | overrides
    try:
        settings = read_overrides(settings)
        if not network_spec(settings["network"]).encoder:
            settings = {name: value for name, value in settings.items() if name not in ("encoder", "pretrained")}
        network_options(settings["network"], settings.get("network_options", {}))
        recipe_name(settings.get("recipe", "auto"), settings["network"])
    except InputError as error:
        raise InputError(f"Row '{row}': {error}") from None
    return settings


def _require_study_folder(folder: Path, runs: Sequence[Run]) -> None:
    if (folder / "runs").exists() and not (folder / _MARKER_FILE).exists():
        raise InputError(f"{folder}: it holds runs and is no study's folder. Choose another folder.")
    for (name, _), count in Counter((folded(str(run.folder)), run.data.fold_suffix) for run in runs).items():
        if count > 1:
            raise InputError(f"{name}: two rows or data sets would share this folder. Rename one.")
    for run in runs:
        run.require_same_run()
