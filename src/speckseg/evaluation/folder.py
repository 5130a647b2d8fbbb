"""The evaluation folder: summary.json, cases.csv, lesions.csv and totals.csv."""

import csv
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from speckseg.core.errors import InputError
from speckseg.core.storage import link, unescape_cell, write_csv, write_json
from speckseg.data.labels.meaning import Labels
from speckseg.evaluation.pairs import Pair, PairLabels
from speckseg.evaluation.protocols import PROTOCOLS
from speckseg.evaluation.records import CaseScore, LesionScore, Outcome, Rules, Subject
from speckseg.evaluation.summary import FORMAT_VERSION, Evaluation
from speckseg.evaluation.totals import CaseTotals

SUMMARY_FILE = "summary.json"
CASES_FILE = "cases.csv"
LESIONS_FILE = "lesions.csv"
TOTALS_FILE = "totals.csv"
SOURCES_FILE = "sources.json"
EVALUATION_FILES = (SUMMARY_FILE, CASES_FILE, LESIONS_FILE, TOTALS_FILE, SOURCES_FILE)
SUBJECT_COLUMNS = ("case", "group", "label")
CENTRE_COLUMNS = ("centre_x", "centre_y", "centre_z")
_LESION_COLUMNS = ("outcome", "voxels", "diameter", "unit", "dice", "peak_probability", *CENTRE_COLUMNS)
_TOTALS_COLUMNS = (
    *("predicted_lesions", "true_lesions", "predicted_load", "true_load", "size_unit"),
    *("confidence", "peak_probability"),
)


@dataclass(frozen=True, eq=False)
class Sources:
    """Where the masks and images lie, for drawing them."""

    pairs: Mapping[str, Pair]
    labels: PairLabels


def write_evaluation(folder: Path, evaluation: Evaluation, sources: Sources, home: Path | None = None) -> None:
    """`home` is where the files will lie, if they are moved. The summary comes last, and marks them complete."""
    (folder / SUMMARY_FILE).unlink(missing_ok=True)
    home = home or folder
    files = {name: _links(pair, home) for name, pair in sources.pairs.items()}
    stored_labels = {"truth": sources.labels.truth.model_dump(), "prediction": sources.labels.prediction.model_dump()}
    write_json(folder / SOURCES_FILE, {"labels": stored_labels, "files": files})
    metrics = PROTOCOLS[evaluation.rules.protocol].metrics
    case_rows = (
        vars(row.subject)
        | {
            "slice": row.slice,
            "size_ratio": repr(row.size_ratio),
            "trained_on": row.subject.case in evaluation.trained_on,
        }
        | row.metrics
        for row in evaluation.rows
    )
    write_csv(folder / CASES_FILE, (*SUBJECT_COLUMNS, "slice", "size_ratio", *metrics, "trained_on"), case_rows)
    lesion_rows = (lesion_cells(lesion, evaluation.unit) for lesion in evaluation.lesions)
    write_csv(folder / LESIONS_FILE, (*SUBJECT_COLUMNS, *_LESION_COLUMNS), lesion_rows)
    totals_rows = (
        totals_cells(entry, "predicted", "true")
        | {"confidence": entry.confidence, "peak_probability": entry.peak_probability}
        for entry in evaluation.totals
    )
    write_csv(folder / TOTALS_FILE, (*SUBJECT_COLUMNS, *_TOTALS_COLUMNS), totals_rows)
    write_json(folder / SUMMARY_FILE, evaluation.summary)


def lesion_cells(lesion: LesionScore, unit: str) -> dict[str, object]:
    measures = {name: getattr(lesion, name, None) for name in _LESION_COLUMNS}
    return measures | vars(lesion.subject) | dict(zip(CENTRE_COLUMNS, lesion.centre, strict=True)) | {"unit": unit}


def totals_cells(entry: CaseTotals, first_side: str, second_side: str) -> dict[str, object]:
    return vars(entry.subject) | {
        f"{first_side}_lesions": entry.first.lesions,
        f"{second_side}_lesions": entry.second.lesions,
        f"{first_side}_load": entry.first.load,
        f"{second_side}_load": entry.second.load,
        "size_unit": entry.size_unit,
    }


def read_evaluation(folder: Path) -> tuple[Evaluation, Sources]:
    """The rows come back without tallies and totals, so what is made from those stands in summary.json only."""
    if not (folder / SUMMARY_FILE).is_file():
        raise InputError(f"{folder}: not an evaluation folder. Make one with 'speckseg evaluate PRED TRUTH -o DIR'.")
    try:
        summary = json.loads((folder / SUMMARY_FILE).read_text(encoding="utf-8"))
        if "readers" in summary:
            raise InputError(f"{folder}: it is of two readers. Only evaluations against a truth can be compared.")
        stored = json.loads((folder / SOURCES_FILE).read_text(encoding="utf-8"))
        if summary["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder}: it has a newer format than this speckseg reads. Upgrade speckseg.")
        rules = Rules(**summary["rules"])
        case_cells = _read_csv(folder / CASES_FILE)
        rows = [_case_row(cells, PROTOCOLS[rules.protocol].metrics) for cells in case_cells]
        lesions = [_lesion_row(cells) for cells in _read_csv(folder / LESIONS_FILE)]
        trained_on = frozenset(cells["case"] for cells in case_cells if cells["trained_on"] == "True")
        pairs = {name: _stored_pair(folder, name, *links) for name, links in stored["files"].items()}
        true_labels = Labels.model_validate(stored["labels"]["truth"])
        predicted_labels = Labels.model_validate(stored["labels"]["prediction"])
        labels = PairLabels(true_labels, predicted_labels)
        return Evaluation(rules, summary["unit"], rows, lesions, trained_on), Sources(pairs, labels)
    except (OSError, ValueError, KeyError, TypeError, csv.Error) as error:
        raise InputError(
            f"{folder}: its files are damaged or were edited ({error!r}). Run 'speckseg evaluate' again."
        ) from error


def _links(pair: Pair, home: Path) -> list[str | None]:
    paths = (pair.prediction, pair.truth, pair.image, *pair.further_masks)
    return [link(path, home) if path else None for path in paths]


def _stored_pair(folder: Path, case: str, prediction: str, truth: str, image: str | None, *further: str) -> Pair:
    image_path = folder / image if image else None
    further_masks = tuple(folder / mask for mask in further)
    return Pair(case, case, folder / prediction, folder / truth, image_path, further_masks=further_masks)


def _read_csv(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [{name: unescape_cell(str(cell)) for name, cell in row.items()} for row in csv.DictReader(file)]


def _subject(cells: dict[str, str]) -> Subject:
    return Subject(*(cells[name] for name in SUBJECT_COLUMNS))


def _case_row(cells: dict[str, str], metrics: tuple[str, ...]) -> CaseScore:
    values = {name: float(cells[name]) for name in metrics if cells[name]}
    slice_number = int(cells["slice"]) if cells["slice"] else None
    return CaseScore(_subject(cells), float(cells["size_ratio"]), values, slice=slice_number)


def _lesion_row(cells: dict[str, str]) -> LesionScore:
    """The peak probability is not read: no comparison needs it, and older folders call its column 'confidence'."""
    return LesionScore(
        subject=_subject(cells),
        outcome=cast(Outcome, cells["outcome"]),
        voxels=int(cells["voxels"]),
        diameter=float(cells["diameter"]),
        dice=float(cells["dice"]) if cells["dice"] else None,
        centre=tuple(float(cells[name]) for name in CENTRE_COLUMNS),
    )
