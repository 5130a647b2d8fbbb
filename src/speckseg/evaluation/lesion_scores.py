"""Lesion-wise scores of one class in one case."""

import numpy as np

from speckseg.evaluation.matching import Matching, brats_zones, centre_links, is_flood, overlap_links
from speckseg.evaluation.records import LesionScore, Masks, Outcome, Rules, Subject
from speckseg.evaluation.sweeps import FROC_THRESHOLDS, as_probability
from speckseg.image import Array
from speckseg.lesions import Components, equivalent_diameters, join_nearby, label_voxels

_BRATS_MIN_MM3 = 50


class Matcher:
    """Labels the truth once, and matches any number of predictions with it."""

    def __init__(self, masks: Masks, rules: Rules) -> None:
        self._grid, self._rules = masks.grid, rules
        self._zones = self._truth = self._components(masks.truth_indices)
        if rules.protocol == "brats":
            self._zones, self._truth = brats_zones(self._truth)
        sizes = self._truth.voxels * self._grid.voxel_size
        self._counted = (
            sizes > (rules.min_size or _BRATS_MIN_MM3) if rules.protocol == "brats" else sizes >= rules.min_size
        )

    def match(self, predicted_indices: Array) -> Matching:
        predicted, rules = self._components(predicted_indices), self._rules
        if rules.protocol == "adam":
            links = centre_links(self._truth, predicted, self._grid)
        else:
            links = overlap_links(self._zones, predicted)
        min_size = 0 if rules.protocol == "brats" else rules.min_size
        return Matching(
            self._truth, predicted, links, self._counted, predicted.voxels * self._grid.voxel_size >= min_size
        )

    def froc_tally(self, probability: Array) -> Array:
        lowest = FROC_THRESHOLDS[0] * (255 if probability.dtype == np.uint8 else 1)
        indices = np.flatnonzero(probability >= probability.dtype.type(lowest))
        values = as_probability(probability.ravel()[indices])
        counts, matched_voxels = [], -1
        for threshold in FROC_THRESHOLDS:
            kept = indices[values >= np.float32(threshold)]
            if len(kept) != matched_voxels:
                matching, matched_voxels = self.match(kept), len(kept)
            hits = 0 if is_flood(matching.truth, matching.predicted) else (matching.found & matching.counted).sum()
            counts.append((hits, matching.false_alarms.sum()))
        return np.array([*np.transpose(counts).ravel(), self._counted.sum(), 1])

    def _components(self, flat_indices: Array) -> Components:
        return join_nearby(label_voxels(self._grid.shape, flat_indices), self._grid, self._rules.merge_distance)


def lesion_metrics(matching: Matching) -> dict[str, float]:
    lesions, false_alarms = int(matching.counted.sum()), int(matching.false_alarms.sum())
    found = int(matching.found[matching.counted].sum())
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
    def rows(components: Components, outcomes: list[Outcome | None], dice: list[float | None]) -> list[LesionScore]:
        peaks = np.zeros(components.count)
        if masks.probability is not None:
            np.maximum.at(peaks, components.owners, as_probability(masks.probability[tuple(components.points.T)]))
        columns = components.voxels, equivalent_diameters(components.voxels, masks.grid), peaks
        centres = masks.grid.world(components.centres).tolist()
        return [
            LesionScore(
                subject, outcome, voxels, diameter, score, tuple(centre), None if masks.probability is None else peak
            )
            for outcome, score, centre, voxels, diameter, peak in zip(
                outcomes, dice, centres, *(column.tolist() for column in columns), strict=True
            )
            if outcome
        ]

    of_truth: list[Outcome | None] = [
        "below minimum size" if not counted else "found" if found else "missed"
        for counted, found in zip(matching.counted, matching.found, strict=True)
    ]
    of_predicted: list[Outcome | None] = ["false alarm" if alone else None for alone in matching.false_alarms]
    true_rows = rows(matching.truth, of_truth, matching.dice.tolist())
    return true_rows + rows(matching.predicted, of_predicted, [None] * len(of_predicted))
