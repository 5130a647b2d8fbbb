"""A prediction with its truth: from their files to masks on one grid."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from speckseg.datasets.alignment import classes_on, common_grid, read_any_mask
from speckseg.datasets.cases import require_same_grid
from speckseg.datasets.labels import IGNORED, LabelClass, Labels
from speckseg.datasets.masks import Mask, values_text
from speckseg.datasets.segment_labels import predicted_segment_labels, stands_for
from speckseg.datasets.survey import LabelSpecs, ValueSurvey, decide_labels
from speckseg.errors import InputError
from speckseg.evaluation.records import Masks, Subject
from speckseg.image import Array, Grid, Image
from speckseg.io.files import read_image


@dataclass(frozen=True)
class Pair:
    case: str
    group: str
    prediction: Path
    truth: Path
    image: Path | None = None
    probabilities: tuple[Path, ...] = ()
    """One file for each class, or none."""


@dataclass(frozen=True)
class Reading:
    """What the values mean on each side."""

    truth: Labels
    prediction: Labels


def decide_reading(
    truth: ValueSurvey,
    predicted: ValueSurvey,
    label: LabelSpecs,
    ignore: LabelSpecs,
    names: dict[int, str],
    model: Labels | None = None,
) -> Reading:
    """`model` is the labels of the model that made the predictions. It is scored on those, unless others are named."""
    if model and not label and truth.segments and any(entry.segments for entry in model.classes) and not ignore:
        return _with_prediction(model, predicted, model)
    own_values = (
        {value for entry in model.classes for value in entry.values} if model and model.rule == "values" else set()
    )
    if model and not label and not truth.is_two_valued and own_values & truth.files_with_value.keys():
        label, ignore = model.as_specs(), ignore or model.ignored
    if not label and not predicted.is_two_valued and truth.top_shade is None and not truth.segments:
        # A class that only the predictions hold still has false alarms to count.
        held = truth.files_with_value + predicted.files_with_value
        if set(predicted.files_with_value) & set(truth.files_with_value) or not truth.files_with_value:
            truth = replace(truth, files_with_value=held, many_valued_example=predicted.many_valued_example)
    return _with_prediction(decide_labels(truth, label, ignore, names), predicted, model)


def _with_prediction(labels: Labels, predicted: ValueSurvey, model: Labels | None) -> Reading:
    if predicted.segments:
        if predicted.masks:
            raise InputError(
                f"{next(iter(predicted.segments))}: it holds segments, and other predictions values. Use one kind."
            )
        return Reading(labels, predicted_segment_labels(labels, predicted.segments, model))
    if model and any(entry.segments for entry in labels.classes):  # The model numbered its classes in its own way.
        written = [tuple(own.values[0] for own in model.classes if stands_for(own, entry)) for entry in labels.classes]
        if all(written):
            classes = (
                LabelClass(name=entry.name, values=own) for entry, own in zip(labels.classes, written, strict=True)
            )
            return Reading(labels, Labels(classes=tuple(classes)))
    if len(labels.classes) == 1 and predicted.graded_example:
        # The range is the file type's, and not the data's: a faint map must stay faint.
        top = predicted.top_shade or 0
        full_scale = 1 if top <= 1 else 255 if top <= 255 else 65535
        return Reading(labels, Labels(classes=labels.classes, rule="shades", full_scale=full_scale))
    if len(labels.classes) == 1 and predicted.is_two_valued:
        return Reading(labels, predicted.two_valued_labels(labels.classes[0].name))
    wanted = {value for entry in labels.classes for value in entry.values}
    if predicted.graded_example:
        raise InputError(
            f"{predicted.graded_example}: it holds shades, which stand for one class. Pick it with --label."
        )
    if predicted.files_with_value and not wanted & set(predicted.files_with_value):
        held_text = values_text(sorted(predicted.files_with_value))
        raise InputError(f"The predictions hold {held_text}, none of which is a class. {labels.describe()}")
    return Reading(labels, labels.model_copy(update={"rule": "values"}))


def read_pair(pair: Pair, reading: Reading, resize: bool = False) -> Iterator[tuple[Subject, Masks]]:
    """One class at a time. With `resize`, a picture of another size is brought to the truth's, as PraNet does."""
    truth, prediction = read_any_mask(pair.truth), read_any_mask(pair.prediction)
    grid = common_grid([truth, prediction], lambda: read_image(pair.image) if pair.image else None)
    if resize and isinstance(prediction, Mask):
        prediction = _resized(prediction, grid, smooth=len(reading.truth.classes) == 1 and prediction.graded)
    predicted_classes = classes_on(grid, pair.truth, prediction, reading.prediction)
    true_classes = classes_on(grid, pair.prediction, truth, reading.truth)
    ignored = true_classes == IGNORED if reading.truth.ignored or reading.truth.ignored_segments else None
    for number, entry in enumerate(reading.truth.classes, 1):
        probability = None
        if pair.probabilities:
            image = read_image(pair.probabilities[number - 1])
            require_same_grid(image.grid, pair.probabilities[number - 1], grid, pair.truth)
            probability = _probability(image, pair.probabilities[number - 1])
        elif reading.prediction.rule == "shades" and isinstance(prediction, Mask):
            # A float map of zeros and ones has been read as whole numbers.
            whole = not prediction.graded and reading.prediction.full_scale == 1
            probability = (
                predicted_classes * np.uint8(255) if whole else _probability(prediction.image, pair.prediction)
            )
        predicted = predicted_classes == number
        if ignored is not None:
            predicted &= ~ignored
            probability = None if probability is None else probability * ~ignored
        yield (
            Subject(pair.case, pair.group, entry.name),
            Masks(predicted, true_classes == number, grid, probability, ignored),
        )


def _resized(mask: Mask, grid: Grid, smooth: bool) -> Mask:
    if mask.image.affine is not None or grid.dims != 2 or mask.image.grid.shape == grid.shape:
        return mask
    interpolation = cv2.INTER_CUBIC if smooth else cv2.INTER_NEAREST_EXACT
    return replace(mask, image=Image(cv2.resize(mask.image.array, grid.shape[:0:-1], interpolation=interpolation)))


def _probability(image: Image, path: Path) -> Array:
    values = np.ascontiguousarray(image.upright()[0])
    if values.dtype == np.uint8:
        return values
    values = (values / 65535 if values.dtype == np.uint16 else values).astype(np.float32, copy=False)
    if not -0.05 <= values.min() <= values.max() <= 1.05:
        raise InputError(f"{path}: it runs from {values.min():g} to {values.max():g}. Probabilities run from 0 to 1.")
    return np.asarray(np.clip(values, 0, 1))
