"""predict: a model over many cases, into a prediction folder."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast, get_args

from speckseg.api.options import PathLike, as_list
from speckseg.core import distributed
from speckseg.core.errors import InputError, raise_problems, unknown_name
from speckseg.core.lesion_tables import require_min_size
from speckseg.core.progress import log
from speckseg.core.storage import exclusive
from speckseg.data.cases import Case, as_alignment
from speckseg.data.layouts.inputs import Inputs, gather_inputs
from speckseg.data.layouts.predictions import PROBABILITIES_FOLDER
from speckseg.inference.batch import predict_batch
from speckseg.inference.case_names import named_apart
from speckseg.inference.coco import COCO_FILE, write_coco
from speckseg.inference.model import Model, load
from speckseg.inference.outputs import DICOM_FORMATS, TABLES_SOURCE, MaskFormat, PredictionWriter, WriterOptions
from speckseg.io.files import is_dicom
from speckseg.model.wanted_series import wanted_series
from speckseg.report.page import REPORT_FILE, write_page

_PATHS_SHOWN = 3


@dataclass(frozen=True)
class Predictions:
    masks: dict[str, Path]
    """The file written for each case."""
    lesions: int
    failures: list[str]
    """One message for each case or study that could not be predicted."""
    videos: dict[str, Path] = field(default_factory=dict)
    """The folder written for each video."""
    passed_over: dict[Path, str] = field(default_factory=dict)
    """Why each other file under the inputs, or each folder that was not entered, was not predicted."""


def predict(
    model: Model | PathLike,
    inputs: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    probabilities: bool = False,
    sensitivity: float | None = None,
    max_false_alarms: float | None = None,
    min_size: float = 0.0,
    format: str = "same",
    report: bool = False,
    split: str | None = None,
    fold: int | None = None,
    series: str | Sequence[str] | None = None,
    align: str | None = None,
    device: str = "auto",
    network: str | None = None,
    precision: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
) -> Predictions:
    """Predict many cases into a folder. A faulty input is listed in `failures`, and stops no other.

    Args:
        model: A loaded model, or its folder.
        inputs: Files, videos, folders or data sets.
        output: The prediction folder. A second call adds to it.
        probabilities: Writes probability maps too.
        sensitivity: Moves the operating point to where it found this share of the validation lesions.
        max_false_alarms: Moves it to where it raised at most so many false alarms a case.
        min_size: The tables count only lesions this large, in mm³, mm² or pixels. The masks keep all.
        format: Of the masks: "same", "nifti", "dicom-seg" or "rtstruct". "coco" adds one COCO file to 2D masks.
        report: Writes report.html.
        split: Takes only the cases of this split.
        fold: Takes only the cases of this fold.
        series: Picks each study's series by its description. For several channels, each is "CHANNEL=TEXT".
        align: Brings a case's files onto one grid, by "grid" or "rigid". By default, as in training.
        device: As in `load`, as are `network` and `precision`.
        resume: Keeps what a stopped run has finished.
        overwrite: Replaces files that speckseg did not write, or that have changed since.

    Raises:
        InputError: If the model or an argument is faulty, `output` is not free, or no input could be predicted.
    """
    require_min_size(min_size)
    if format not in get_args(MaskFormat):
        raise unknown_name("format", format, get_args(MaskFormat))
    alignment = as_alignment(align)
    loaded = model if isinstance(model, Model) else load(model, device, network, precision)
    loaded = loaded.aimed_at(sensitivity, max_false_alarms)
    if format == "coco" and loaded.card.plan.preprocessing.image_dims == 3:
        raise InputError("COCO holds 2D images, and this model is of volumes. Choose another --format.")
    sources = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else list(map(Path, inputs))
    options = WriterOptions(cast(MaskFormat, format), probabilities, precision, resume, overwrite, min_size)
    wanted = wanted_series(loaded.card, as_list(series))
    found = gather_inputs(sources, loaded.card.channels, loaded.card.plan.preprocessing.image_dims, split, fold, wanted)
    cases = named_apart(found.cases, found.origins, Path(output), resume, overwrite)
    found.cases = [replace(case, align=alignment) for case in cases]
    if distributed.is_leader():
        _log_passed_over(found.passed_over)
    _require_predictable(found, sources, Path(output), format, is_subset=split is not None or fold is not None)
    return predict_inputs(loaded, found, Path(output), options, report, models_by_case={})


def predict_inputs(
    model: Model,
    found: Inputs,
    folder: Path,
    options: WriterOptions,
    report: bool,
    models_by_case: Mapping[str, Model],
) -> Predictions:
    """`models_by_case` take the place of `model` for the cases that they name, as in cross-validation."""

    def new_writer() -> PredictionWriter:
        return PredictionWriter(folder, model.card, found.cases, options, found.origins)

    def claim() -> PredictionWriter:
        lock.enter_context(exclusive(folder, [f"{PROBABILITIES_FOLDER}/**"]))
        claimed = new_writer()
        claimed.output.require_free([REPORT_FILE] if report else [], TABLES_SOURCE)
        claimed.output.require_free([COCO_FILE] if options.mask_format == "coco" else [], TABLES_SOURCE)
        claimed.claim(found.cases, found.videos)
        return claimed

    with ExitStack() as lock:
        writer = distributed.by_leader(claim) or new_writer()
        writer.kept = distributed.gathered(writer.kept)[0]
        failures = [*found.failures, *writer.kept.values()]
        failures += predict_batch(model, found.cases, found.videos, writer, models_by_case)
        outcome = _outcome(
            writer, found.cases, list(found.videos.values()), failures, report and distributed.is_leader()
        )
        has_coco = options.mask_format == "coco" or writer.output.sources(
            COCO_FILE
        )  # An earlier one must not go stale.
        if has_coco and distributed.is_leader():
            with writer.output.staged(TABLES_SOURCE) as scratch:
                write_coco(folder, scratch / COCO_FILE)
        return replace(outcome, passed_over=found.passed_over)


def _require_predictable(
    found: Inputs, sources: Sequence[Path], folder: Path, mask_format: str, is_subset: bool
) -> None:
    if not found.cases and not found.videos:
        raise_problems(found.failures)
        is_empty_inbox = sources and all(source.is_dir() for source in sources) and not found.holds_unusable_images
        place = f"{sources[0]}: no images were found. " if sources else ""
        if is_subset or not is_empty_inbox:
            raise InputError(f"{place}There is nothing to predict. Name an image, a folder of images or a CSV.")
        log.info("%sThere is nothing to predict.", place)
    first_images = (case.first_image for case in found.cases)
    if mask_format in DICOM_FORMATS and (others := [path for path in first_images if not is_dicom(path)]):
        kind = DICOM_FORMATS[mask_format]
        raise InputError(f"{others[0]}: {kind} refers to its source, which must be DICOM. Choose another --format.")
    input_folders = {
        *sources,
        *(video.parent for video in found.videos),
        *(path if path.is_dir() else path.parent for case in found.cases for path in case.images.values()),
    }
    if folder.resolve() in {path.resolve() for path in input_folders}:
        raise InputError(f"{folder}: it holds inputs, which are not overwritten or mixed with masks. Choose another.")


def _log_passed_over(passed_over: Mapping[Path, str]) -> None:
    by_reason = defaultdict(list)
    for path, reason in passed_over.items():
        by_reason[reason].append(str(path))
    for reason, paths in by_reason.items():
        more = f" and {len(paths) - _PATHS_SHOWN:,} more" if len(paths) > _PATHS_SHOWN else ""
        log.info("Passed over (%s): %s%s.", reason, ", ".join(paths[:_PATHS_SHOWN]), more)


def _outcome(
    writer: PredictionWriter, cases: Sequence[Case], videos: Sequence[str], failures: list[str], report: bool
) -> Predictions:
    listed = {writer.folder / writer.file_names[case.name]: writer.entry(case) for case in cases}
    entries = {path: entry for path, entry in listed.items() if entry and entry.lesions is not None}
    claimed = {name: writer.manifest.videos[name] for name in videos if name not in writer.kept}
    filmed = {name: entry for name, entry in claimed.items() if entry.frames is not None}
    if not entries and not filmed:
        raise_problems(failures)
    seen = sum(entry.trained_on for entry in entries.values())
    notes = [f"The model was trained on {seen} of these cases; predictions.json marks them."] if seen else []
    if doubted := [entry for entry in entries.values() if entry.warnings]:
        example = f"{doubted[0].case}: {doubted[0].warnings[0]}"
        notes.append(f"{len(doubted)} case(s) are unlike the training data, as predictions.json says. {example}")
    for note in notes:
        log.warning(note)
    manifest = writer.manifest
    if report:
        from speckseg.report.prediction_page import Finding, prediction_page
        from speckseg.report.video_events import Clip

        findings = {
            entry.case: Finding(writer.folder / entry.source, path, manifest.counted(entry), manifest.loads(entry))
            for path, entry in entries.items()
        }
        clips = [
            Clip(writer.folder / name, entry.frames or 0, entry.length_s, entry.tracks or [])
            for name, entry in filmed.items()
        ]
        with writer.output.staged(TABLES_SOURCE) as scratch:
            write_page(scratch, prediction_page(findings, clips, manifest.labels, notes + failures[:20]))
    lesions = sum(len(manifest.counted(entry)) for entry in entries.values())
    lesions += sum(entry.lesions for entry in filmed.values())
    masks = {entry.case: path for path, entry in entries.items()}
    return Predictions(masks, lesions, failures, {name: writer.folder / name for name in filmed})
