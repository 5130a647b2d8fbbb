"""predict: a model over many cases, into a prediction folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast, get_args

from speckseg.api.options import PathLike
from speckseg.datasets.cases import Case
from speckseg.datasets.discovery import find_inputs
from speckseg.datasets.splits import select_cases
from speckseg.errors import InputError, raise_problems, unknown_name
from speckseg.inference.model import Model, load
from speckseg.inference.outputs import MaskFormat, PredictionWriter
from speckseg.io.files import is_dicom
from speckseg.parallel import successes
from speckseg.progress import log, track

_CASES_AT_ONCE = {2: 3, 3: 2}  # Reading and writing overlap the network's work; memory bounds how far.


@dataclass(frozen=True)
class Predictions:
    masks: dict[str, Path]
    """The file written for each case."""
    lesions: int
    failures: list[str]
    """One message for each case that could not be predicted."""


def predict(
    model: Model | PathLike,
    inputs: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    probabilities: bool = False,
    format: str = "same",
    report: bool = False,
    split: str | None = None,
    fold: int | None = None,
    device: str = "auto",
    network: str | None = None,
) -> Predictions:
    """An input is a file, a folder or a data set. A faulty case is listed in `failures` and stops no other."""
    if format not in get_args(MaskFormat):
        raise unknown_name("format", format, get_args(MaskFormat))
    loaded = model if isinstance(model, Model) else load(model, device, network)
    sources = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else list(map(Path, inputs))
    cases = select_cases(find_inputs(sources, loaded.card.channels, loaded.card.plan.image_dims), split, fold)
    if not cases:
        raise InputError("There is nothing to predict. Name a file, a folder or a CSV.")
    if format == "dicom-seg" and (others := [case.first_image for case in cases if not is_dicom(case.first_image)]):
        raise InputError(
            f"{others[0]}: a DICOM-SEG refers to its source, which must be DICOM. Choose another --format."
        )
    input_folders = {
        *sources,
        *(path if path.is_dir() else path.parent for case in cases for path in case.images.values()),
    }
    if Path(output).resolve() in {folder.resolve() for folder in input_folders}:
        raise InputError(f"{output}: it holds inputs, which are not overwritten or mixed with masks. Choose another.")
    writer = PredictionWriter(Path(output), loaded.card, cases, cast(MaskFormat, format))

    def predict_case(case: Case) -> None:
        writer.write(case, loaded.predict(case), probabilities)

    failures: list[str] = []
    try:
        done = successes(
            predict_case, track(cases, "Predicting"), failures, _CASES_AT_ONCE[loaded.card.plan.image_dims]
        )
        masks = {case.name: writer.folder / writer.file_names[case.name] for case, _ in done}
    finally:
        writer.finish()
    if not masks:
        raise_problems(failures)
    entries = {path: writer.manifest.masks[path.name] for path in masks.values()}
    seen = sum(entry.trained_on for entry in entries.values())
    notes = [f"The model was trained on {seen} of these cases; predictions.json marks them."] if seen else []
    if doubted := [entry for entry in entries.values() if entry.warnings]:
        example = f"{doubted[0].case}: {doubted[0].warnings[0]}"
        notes.append(f"{len(doubted)} case(s) are unlike the training data, as predictions.json says. {example}")
    for note in notes:
        log.warning(note)
    if report:
        from speckseg.report.page import write_page
        from speckseg.report.prediction_page import Finding, prediction_page

        findings = {
            entry.case: Finding(writer.folder / entry.source, path, entry.lesions or [])
            for path, entry in entries.items()
        }
        write_page(writer.folder, prediction_page(findings, loaded.card.labels, notes + failures[:20]))
    return Predictions(masks, sum(len(entry.lesions or ()) for entry in entries.values()), failures)
