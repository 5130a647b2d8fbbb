"""A prediction with its truth: from their files to masks on one grid."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.data.cases import Case
from speckseg.data.channels import require_same_grid
from speckseg.data.labels.alignment import AnyMask, classes_on, common_grid
from speckseg.data.labels.case_classes import joined_classes, read_masks
from speckseg.data.labels.meaning import IGNORED, Labels
from speckseg.data.masks.exif_turns import turned_like
from speckseg.data.masks.values import Mask
from speckseg.evaluation.records import Masks, Subject
from speckseg.io.files import read_calibrated_grid, read_image
from speckseg.io.single_slices import as_planar_image_on


@dataclass(frozen=True)
class Pair:
    case: str
    group: str
    prediction: Path
    truth: Path
    image: Path | None = None
    probabilities: tuple[Path, ...] = ()
    """One file for each class, or none."""
    further_masks: tuple[Path, ...] = ()
    """Files that hold more true lesions, beside those of `truth`."""
    in_pixels: bool = False
    """As in `Case`."""
    aligned: Case | None = field(default=None, hash=False)
    """The truth's case, if its masks are to be brought onto the prediction's grid."""
    confidences: tuple[float, ...] = ()
    """For each class, the model's that the case holds it. None are known of other tools' masks."""

    @property
    def true_masks(self) -> tuple[Path, ...]:
        return self.truth, *self.further_masks


@dataclass(frozen=True)
class PairLabels:
    """What the mask values mean in the truth and in the predictions."""

    truth: Labels
    prediction: Labels


@dataclass(frozen=True, eq=False)
class ClassMaps:
    predicted: Array
    truth: Array
    grid: Grid
    probability: Array | None
    """The prediction itself, if it is a map of probabilities."""


def read_class_maps(pair: Pair, labels: PairLabels, resize: bool = False) -> ClassMaps:
    """With `resize`, a 2D prediction of another size is resized to the truth's, as PraNet does."""
    *truths, prediction = read_masks([*pair.true_masks, pair.prediction], pair.image)
    known = read_calibrated_grid(pair.image) if pair.image else None
    meeting = [prediction] if pair.aligned else [*truths, prediction]
    grid = common_grid(meeting, lambda: read_image(pair.image) if pair.image else None, known)
    if pair.in_pixels:
        grid = grid.uncalibrated()
    if resize and isinstance(prediction, Mask):
        prediction = _resized(prediction, grid, smooth=len(labels.truth.classes) == 1 and prediction.graded)
    if isinstance(prediction, Mask):
        prediction = replace(prediction, image=as_planar_image_on(prediction.image, grid))
    predicted = classes_on(grid, pair.truth, prediction, labels.prediction)
    truth = joined_classes(grid, pair.prediction, truths, labels.truth, pair.aligned)
    probability = None if pair.probabilities else _prediction_as_probability(prediction, predicted, labels.prediction)
    return ClassMaps(predicted, truth, grid, probability)


def read_pair(pair: Pair, labels: PairLabels, resize: bool = False) -> Iterator[tuple[Subject, Masks]]:
    """One class at a time."""
    maps = read_class_maps(pair, labels, resize)
    ignored = maps.truth == IGNORED if labels.truth.ignored or labels.truth.ignored_segments else None
    for number, entry in enumerate(labels.truth.classes, 1):
        is_last = number == len(labels.truth.classes)
        # The last class takes over the maps' memory.
        predicted, truth = (
            np.equal(classes, number, out=classes.view(bool) if is_last else None)
            for classes in (maps.predicted, maps.truth)
        )
        probability = maps.probability
        if pair.probabilities:
            probability = _read_probability(pair.probabilities[number - 1], pair, maps.grid)
        if ignored is not None:
            predicted[ignored] = False
            if probability is not None:
                probability = np.require(probability, requirements="W")
                probability[ignored] = 0
        yield Subject(pair.case, pair.group, entry.name), Masks(predicted, truth, maps.grid, probability, ignored)


def _prediction_as_probability(prediction: AnyMask, classes: Array, labels: Labels) -> Array | None:
    if labels.rule != "shades" or not isinstance(prediction, Mask):
        return None
    if not prediction.graded and labels.full_scale == 1:  # A float map of zeros and ones was read as whole numbers.
        return classes * np.uint8(255)
    return _probability(prediction.image, prediction.path)


def _read_probability(path: Path, pair: Pair, grid: Grid) -> Array:
    image = as_planar_image_on(turned_like(read_image(path), pair.image), grid)
    require_same_grid(image.grid, path, grid, pair.truth)
    return _probability(image, path)


def _resized(mask: Mask, grid: Grid, smooth: bool) -> Mask:
    if mask.image.affine is not None or grid.dims != 2 or mask.image.grid.shape == grid.shape:
        return mask
    interpolation = cv2.INTER_CUBIC if smooth else cv2.INTER_NEAREST_EXACT
    _, height, width = grid.shape
    return replace(mask, image=Image(cv2.resize(mask.image.array, (width, height), interpolation=interpolation)))


def _probability(image: Image, path: Path) -> Array:
    values = np.ascontiguousarray(image.upright()[0])
    if values.dtype == np.uint8:
        return values
    values = values / np.float32(65535) if values.dtype == np.uint16 else values.astype(np.float32, copy=False)
    low, high = values.min(), values.max()
    if not -0.05 <= low <= high <= 1.05:
        raise InputError(f"{path}: it runs from {low:g} to {high:g}. Probabilities run from 0 to 1.")
    return values if low >= 0 and high <= 1 else np.clip(values, 0, 1)
