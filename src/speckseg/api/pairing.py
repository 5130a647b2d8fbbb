"""Join a folder of predictions with its truth: files, label meanings and probability maps."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from speckseg.core.errors import InputError, raise_problems
from speckseg.data.cases import Alignment, Case, as_missing_masks
from speckseg.data.labels.case_classes import exif_notes
from speckseg.data.labels.meaning import Labels
from speckseg.data.labels.missing import settle_missing
from speckseg.data.labels.notes import mask_notes
from speckseg.data.labels.segment_labels import stands_for
from speckseg.data.labels.survey import LabelSpecs, survey_masks
from speckseg.data.layouts.drafts import untouched_predictions
from speckseg.data.layouts.predictions import (
    PROBABILITIES_FOLDER,
    probability_folder,
)
from speckseg.data.layouts.truth import Matched, match_predictions
from speckseg.data.masks.colours import NOT_A_MASK
from speckseg.data.names import folded
from speckseg.evaluation.folder import Sources
from speckseg.evaluation.identity import confirm_pair_labels
from speckseg.evaluation.pair_labels import Sides, decide_pair_labels, numbering_notes
from speckseg.evaluation.pairs import Pair, PairLabels
from speckseg.inference.manifest import Manifest, PredictedCase, read_manifest
from speckseg.io.files import image_files, is_dicom, read_image, stem


def pair_up(
    predictions: Path,
    truth: Path,
    label: LabelSpecs,
    ignore_label: LabelSpecs,
    split: str | None,
    fold: int | None,
    missing_masks: str | None = None,
    align: Alignment | None = None,
) -> tuple[Sources, frozenset[str], list[str]]:
    """The pairs, the cases that the model was trained on, and any doubts."""
    found = match_predictions(predictions, truth, split, fold, as_missing_masks(missing_masks))
    manifest = read_manifest(found.folder)
    entries = {case: manifest.masks.get(path.name) if manifest else None for case, path in found.files.items()}
    unfinished = [found.files[case] for case, entry in entries.items() if entry and entry.lesions is None]
    raise_problems(
        [f"{path}: its last prediction did not finish. Run 'speckseg predict' again." for path in unfinished]
    )

    sides = _survey_sides(found, manifest.labels if manifest else None)
    labels = decide_pair_labels(sides, label, ignore_label)
    problems: list[str] = []
    settled = settle_missing(found.cases, labels.truth, found.missing, problems)
    raise_problems(problems)
    if not settled.cases:
        raise InputError(f"{truth}: none of the predicted cases has a true mask.")

    pairs = []
    for case in settled.cases:
        assert case.mask is not None
        entry = entries[case.name]
        image = case.first_image if case.images else _image_behind(found.folder, entry)
        files = found.files[case.name], case.mask, image
        alignment = align or (entry.align if entry else None)
        aligned = replace(case, align=alignment) if alignment else None
        pairs.append(
            Pair(case.name, case.group or case.name, *files, further_masks=case.further_masks, aligned=aligned)
        )
    paired = {pair.case: pair.prediction for pair in pairs}
    labels, notes = _checked_labels(sides, labels, pairs)
    notes += found.notes + settled.notes + _edit_notes([path for case, path in paired.items() if entries[case]])
    maps = _probability_files(found.folder, paired, labels.truth, manifest)
    return (
        Sources({pair.case: replace(pair, probabilities=maps.get(pair.case, ())) for pair in pairs}, labels),
        frozenset(case for case in paired if (entry := entries[case]) and entry.trained_on),
        notes,
    )


def _image_behind(folder: Path, entry: PredictedCase | None) -> Path | None:
    """The image that was predicted, unless it has gone."""
    image = folder / entry.source if entry else None
    return image if image and (image.exists() or is_dicom(image)) else None


def _edit_notes(predictions: Sequence[Path]) -> list[str]:
    edited = sorted(set(predictions) - untouched_predictions(predictions))
    if not edited:
        return []
    return [
        f"{len(edited)} predictions, such as {edited[0]}, have been changed since, so their scores are not the model's."
    ]


def _survey_sides(found: Matched, model: Labels | None) -> Sides:
    problems: list[str] = []
    truth = survey_masks([path for case in found.cases for path in case.masks], problems)
    predicted = survey_masks(list(found.files.values()), problems, may_be_maps=True)
    image_like = {mask.path for mask in predicted.masks if mask.photographic}
    for case in found.cases:
        prediction = found.files[case.name]
        if prediction in image_like and _is_copy(prediction, case):
            problems.append(f"{prediction}: {NOT_A_MASK}")
    raise_problems(problems)
    return Sides(truth, predicted, found.class_names, model)


def _checked_labels(sides: Sides, labels: PairLabels, pairs: Sequence[Pair]) -> tuple[PairLabels, list[str]]:
    """What the masks of both sides mean once their outlines are compared, and the doubts about that."""
    problems: list[str] = []
    notes: list[str] = []
    labels = confirm_pair_labels(sides, labels, pairs, notes)
    notes += mask_notes(sides.truth, labels.truth, "true masks")
    notes += exif_notes([(path, pair.image) for pair in pairs for path in pair.true_masks], labels.truth, problems)
    if not sides.model:  # Masks that speckseg wrote need no checking.
        notes += mask_notes(sides.predicted, labels.prediction, "predictions")
        notes += exif_notes([(pair.prediction, pair.image) for pair in pairs], labels.prediction, problems)
        if sides.truth.drawn and sides.predicted.masks and len(labels.truth.classes) > 1:
            values = ", ".join(labels.prediction.as_specs())
            notes.append(f"The truth names its classes and the predictions number them. They are read as {values}.")
    raise_problems(problems)
    return labels, notes + numbering_notes(sides, labels)


def _is_copy(prediction: Path, case: Case) -> bool:
    """Whether the prediction is a copy of the case's image. Any other image of shades may be a probability map."""
    if not (case.images and case.first_image.is_file()):
        return False
    return np.array_equal(read_image(case.first_image).upright(), read_image(prediction).upright())


def _probability_files(
    folder: Path, paired: dict[str, Path], labels: Labels, manifest: Manifest | None
) -> dict[str, tuple[Path, ...]]:
    """A map for each class of each case, or none at all."""
    if not (folder / PROBABILITIES_FOLDER).is_dir():
        return {}
    stored = manifest.labels.classes if manifest else labels.classes
    is_one_class = len(stored) == len(labels.classes) == 1
    by_class = []
    for entry in labels.classes:
        names = [predicted.name for predicted in stored if is_one_class or stands_for(predicted, entry)]
        if len(names) != 1:
            return {}
        maps = probability_folder(folder, names[0], len(stored))
        by_class.append({folded(stem(path)): path for path in image_files(maps) if path.parent == maps})
    if not all(by_class):
        return {}
    lacking = [path for path in paired.values() if not all(folded(stem(path)) in found for found in by_class)]
    advice = f"Predict every case with --probabilities, or remove {folder / PROBABILITIES_FOLDER}."
    raise_problems([f"{path}: it has no probability map, while other cases have. {advice}" for path in lacking])
    return {case: tuple(found[folded(stem(path))] for found in by_class) for case, path in paired.items()}
