"""Lesion-wise scores of one class in one case."""

from collections.abc import Iterator

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.chunks import chunks
from speckseg.core.components import Components, foreground_indices, join_nearby, label_voxels
from speckseg.core.diameters import equivalent_diameters
from speckseg.core.grid import Grid
from speckseg.core.lesion_tables import least_counted_size
from speckseg.detection.matching import is_flood, overlap_links
from speckseg.evaluation.matching import ANY_OVERLAP, Detection, Matching, brats_zones, centre_links
from speckseg.evaluation.records import LesionScore, Masks, Outcome, Rules, Subject
from speckseg.evaluation.sweeps import FROC_THRESHOLDS, as_probability
from speckseg.evaluation.totals import Burden


class Matcher:
    """Labels the truth once, and matches any number of predictions with it."""

    def __init__(self, masks: Masks, rules: Rules, detection: Detection = ANY_OVERLAP) -> None:
        self._grid = masks.grid
        self._rules = rules
        self._by_centre = detection.by_centre
        truth = self._components(masks.truth_indices)
        self.true_burden = Burden.of(truth, self._grid, rules.min_size)
        self._zones, self._truth = brats_zones(truth, detection.dilations)
        sizes = self._truth.voxels * self._grid.voxel_size
        if detection.dropped_up_to_mm3 is None:
            self._counted = sizes >= least_counted_size(rules.min_size)
            self._min_false_alarm_size = least_counted_size(rules.min_size)
        else:
            self._counted = sizes > (rules.min_size or detection.dropped_up_to_mm3)
            self._min_false_alarm_size = 0

    def match(self, predicted_indices: Array) -> Matching:
        predicted = self._components(predicted_indices)
        if self._by_centre:
            links = centre_links(self._truth, predicted, self._grid)
        else:
            links = overlap_links(self._zones, predicted)
        large_enough = predicted.voxels * self._grid.voxel_size >= self._min_false_alarm_size
        return Matching(links, self._counted, large_enough, self._truth, predicted)

    def froc_tally(self, probability: Array) -> Array:
        lowest = FROC_THRESHOLDS[0] * (255 if probability.dtype == np.uint8 else 1)
        indices = foreground_indices(probability >= probability.dtype.type(lowest))
        flat = probability.ravel()
        counts: list[tuple[int, int]] = []
        for threshold in FROC_THRESHOLDS:
            count_before = len(indices)
            indices = _at_least(flat, indices, threshold)
            is_unchanged = bool(counts) and len(indices) == count_before
            counts.append(counts[-1] if is_unchanged else self._hits_and_false_alarms(indices))
        return np.array([*np.transpose(counts).ravel(), self._counted.sum(), 1])

    def _hits_and_false_alarms(self, predicted_indices: Array) -> tuple[int, int]:
        matching = self.match(predicted_indices)
        hits, false_alarms = matching.curve_point()
        if is_flood(matching.truth, matching.predicted):
            return 0, false_alarms
        return hits, false_alarms

    def _components(self, flat_indices: Array) -> Components:
        return lesions_among(flat_indices, self._grid, self._rules)


def lesions_among(flat_indices: Array, grid: Grid, rules: Rules) -> Components:
    return join_nearby(label_voxels(grid.shape, flat_indices), grid, rules.merge_distance)


def lesion_metrics(matching: Matching) -> dict[str, float]:
    lesions = int(matching.counted.sum())
    found, false_alarms = matching.curve_point()
    if not lesions:
        return {"false_positives_per_case": false_alarms}
    return {
        "lesion_dice": float(matching.dice[matching.counted].sum() / (lesions + false_alarms)),
        "lesion_recall": found / lesions,
        "lesion_precision": found / max(1, found + false_alarms),
        "lesion_f1": 2 * found / (lesions + found + false_alarms),
        "false_positives_per_case": false_alarms,
    }


def lesion_rows(subject: Subject, matching: Matching, masks: Masks) -> list[LesionScore]:
    def rows(components: Components, chosen: Array) -> Iterator[tuple[int, float, tuple[float, ...], float | None]]:
        """The voxels, diameter, centre and peak probability of each chosen component."""
        if not len(chosen):
            return
        diameters = equivalent_diameters(components.voxels, masks.grid)
        centres = masks.grid.position(components.centres)
        peaks = None if masks.probability is None else _peaks(components, masks.probability)
        for number in chosen:
            peak = None if peaks is None else peaks.item(number)
            yield components.voxels.item(number), diameters.item(number), tuple(centres[number].tolist()), peak

    lesions = []
    for number, (voxels, diameter, centre, peak) in enumerate(rows(matching.truth, np.arange(matching.truth.count))):
        outcome: Outcome = "found" if matching.found[number] else "missed"
        if not matching.counted[number]:
            outcome = "below minimum size"
        lesions.append(LesionScore(subject, outcome, voxels, diameter, matching.dice.item(number), centre, peak))
    for voxels, diameter, centre, peak in rows(matching.predicted, np.flatnonzero(matching.false_alarms)):
        lesions.append(LesionScore(subject, "false alarm", voxels, diameter, None, centre, peak))
    return lesions


def _at_least(flat_probability: Array, indices: Array, threshold: float) -> Array:
    """The voxels among `indices` that reach the threshold."""
    reached = np.empty(len(indices), bool)
    for part, found in zip(chunks(indices), chunks(reached), strict=True):
        found[:] = as_probability(flat_probability[part]) >= np.float32(threshold)
    return indices if reached.all() else indices[reached]


def _peaks(components: Components, probability: Array) -> Array:
    flat = probability.ravel()
    peaks = np.zeros(components.count, flat.dtype)
    for owners, indices in zip(chunks(components.owners), chunks(components.flat_indices), strict=True):
        np.maximum.at(peaks, owners, flat[indices])
    return as_probability(peaks)
