"""Join a folder of predictions with its truth: files, label meanings and probability maps."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from speckseg.core.errors import raise_problems
from speckseg.data.cases import Case, Dataset
from speckseg.data.labels.case_classes import exif_notes
from speckseg.data.labels.meaning import Labels
from speckseg.data.labels.notes import mask_notes
from speckseg.data.labels.segment_labels import stands_for
from speckseg.data.labels.survey import LabelSpecs, survey_masks
from speckseg.data.layouts.discovery import find_truth
from speckseg.data.layouts.drafts import draft_notes, untouched_predictions, without_drafts
from speckseg.data.layouts.predictions import (
    PROBABILITIES_FOLDER,
    pair_predictions,
    prediction_files,
    probability_folder,
)
from speckseg.data.masks.colours import NOT_A_MASK
from speckseg.data.names import folded
from speckseg.data.splits import select_cases
from speckseg.evaluation.folder import Sources
from speckseg.evaluation.identity import confirm_pair_labels
from speckseg.evaluation.pair_labels import Sides, decide_pair_labels, numbering_notes
from speckseg.evaluation.pairs import Pair, PairLabels
from speckseg.inference.manifest import Manifest, read_manifest
from speckseg.io.files import extension, image_files, is_dicom, read_image, stem


def pair_up(
    predictions: Path, truth: Path, label: LabelSpecs, ignore_label: LabelSpecs, split: str | None, fold: int | None
) -> tuple[Sources, frozenset[str], list[str]]:
    """The pairs, the cases that the model was trained on, and any doubts."""
    if predictions.is_file() and truth.is_file() and (extension(truth) or is_dicom(truth)):
        dataset = without_drafts(Dataset(truth, [Case(stem(truth), {}, truth)]))
        cases = dataset.cases
        folder = predictions.parent
        files = [predictions]
        paired = {stem(truth): predictions}
    else:
        dataset = find_truth(truth)
        folder = predictions
        files = prediction_files(predictions)
        raise_problems(dataset.stray_masks)
        cases = select_cases(dataset.cases, split, fold)
        paired = pair_predictions(folder, files, cases)
    manifest = read_manifest(folder)
    entries = {case: manifest.masks.get(path.name) if manifest else None for case, path in paired.items()}
    unfinished = [paired[case] for case, entry in entries.items() if entry and entry.lesions is None]
    raise_problems(
        [f"{path}: its last prediction did not finish. Run 'speckseg predict' again." for path in unfinished]
    )

    pairs = []
    for case in cases:
        assert case.mask is not None
        entry = entries[case.name]
        predicted_from = folder / entry.source if entry else None
        image = case.first_image if case.images else predicted_from
        group = case.group or case.name
        pairs.append(Pair(case.name, group, paired[case.name], case.mask, image, further_masks=case.further_masks))
    labels, notes = _pair_labels(pairs, label, ignore_label, dataset.class_names, manifest.labels if manifest else None)
    notes += draft_notes(dataset.drafts) + _edit_notes([paired[case] for case, entry in entries.items() if entry])
    maps = _probability_files(folder, paired, labels.truth, manifest)
    if split is None and fold is None and (unscored := len(files) - len(paired)):
        notes.append(f"{unscored} of the {len(files)} predictions have no true mask, and were not scored.")
    return (
        Sources({pair.case: replace(pair, probabilities=maps.get(pair.case, ())) for pair in pairs}, labels),
        frozenset(case for case, entry in entries.items() if entry and entry.trained_on),
        notes,
    )


def _edit_notes(predictions: Sequence[Path]) -> list[str]:
    edited = sorted(set(predictions) - untouched_predictions(predictions))
    if not edited:
        return []
    return [
        f"{len(edited)} predictions, such as {edited[0]}, have been changed since, so their scores are not the model's."
    ]


def _pair_labels(
    pairs: Sequence[Pair],
    label: LabelSpecs,
    ignore_label: LabelSpecs,
    class_names: dict[int, str],
    model: Labels | None,
) -> tuple[PairLabels, list[str]]:
    """What the masks of both sides mean, and the doubts about that."""
    problems: list[str] = []
    true_masks = [(path, pair.image) for pair in pairs for path in pair.true_masks]
    truth = survey_masks([path for path, _ in true_masks], problems)
    predicted = survey_masks([pair.prediction for pair in pairs], problems, may_be_maps=True)
    image_like = {mask.path for mask in predicted.masks if mask.photographic}
    problems += [
        f"{pair.prediction}: {NOT_A_MASK}" for pair in pairs if pair.prediction in image_like and _is_image(pair)
    ]
    raise_problems(problems)

    sides = Sides(truth, predicted, class_names, model)
    notes: list[str] = []
    labels = confirm_pair_labels(sides, decide_pair_labels(sides, label, ignore_label), pairs, notes)
    notes += mask_notes(truth, labels.truth, "true masks")
    notes += exif_notes(true_masks, labels.truth, problems)
    if not model:  # Masks that speckseg wrote need no checking.
        notes += mask_notes(predicted, labels.prediction, "predictions")
        notes += exif_notes([(pair.prediction, pair.image) for pair in pairs], labels.prediction, problems)
    raise_problems(problems)
    return labels, notes + numbering_notes(sides, labels)


def _is_image(pair: Pair) -> bool:
    """Whether the prediction is a copy of the case's image. Any other image of shades may be a probability map."""
    if pair.image is None or not pair.image.is_file():
        return False
    return np.array_equal(read_image(pair.image).upright(), read_image(pair.prediction).upright())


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
