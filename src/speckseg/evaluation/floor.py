"""A model beside the best single threshold, on the same validation cases."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal

import numpy as np

from speckseg.core.parallel import ordered_map
from speckseg.data.audit.dataset import Audit
from speckseg.data.cases import Case
from speckseg.data.channels import read_case_image
from speckseg.data.labels.case_classes import read_case_classes
from speckseg.data.labels.meaning import IGNORED
from speckseg.evaluation.best_threshold import fit_best_threshold
from speckseg.evaluation.records import Subject
from speckseg.evaluation.statistics import patient_count, sign_flip_p_value
from speckseg.evaluation.summary import Evaluation

type Verdict = Literal["wins", "loses", "within noise", "too few"]

FEWEST_PATIENTS = 6
"""With fewer, even a win in every patient is no rarer than 1 in 20 by chance."""
_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class ThresholdScores:
    """The threshold that was fitted on one split's training cases."""

    rules: dict[str, str]
    """In words, by class name."""
    dice: dict[tuple[str, str], float]
    """By the names of a validation case and of a class that it holds."""


@dataclass(frozen=True)
class Floor:
    """Of one class, on the cases that hold it."""

    label: str
    rules: Sequence[str]
    """One for each split."""
    subjects: Sequence[Subject]
    model_case_dice: Sequence[float]
    threshold_case_dice: Sequence[float]
    validated_cases: int
    """More than the subjects, if time ran out."""

    @property
    def model_dice(self) -> float:
        return fmean(self.model_case_dice)

    @property
    def threshold_dice(self) -> float:
        return fmean(self.threshold_case_dice)

    @property
    def patients(self) -> int:
        return patient_count(self.subjects)

    @cached_property
    def verdict(self) -> Verdict:
        if self.patients < FEWEST_PATIENTS:
            return "too few"
        gains = np.subtract(self.model_case_dice, self.threshold_case_dice).tolist()
        if sign_flip_p_value(self.subjects, gains) >= _SIGNIFICANCE:
            return "within noise"
        return "wins" if self.model_dice > self.threshold_dice else "loses"


def score_threshold(audit: Audit, evaluation: Evaluation, allowance_s: float) -> ThresholdScores:
    """On the audit's validation cases that the evaluation has a Dice for, or as many as fit the allowance."""
    deadline = time.monotonic() + allowance_s
    best = fit_best_threshold(audit)
    names = [entry.name for entry in audit.labels.classes]
    diseased = {row.subject.case for row in evaluation.diseased_rows}

    def score(case: Case) -> dict[tuple[str, str], float]:
        image = read_case_image(case)
        classes = read_case_classes(case, audit.labels, image.grid)
        dice = {}
        for index, marked in enumerate(best.class_masks(image)):
            if true_voxels := np.count_nonzero(classes == index + 1):
                under_marks = classes[marked]
                hits = np.count_nonzero(under_marks == index + 1)
                dice[case.name, names[index]] = float(
                    2 * hits / (np.count_nonzero(under_marks != IGNORED) + true_voxels)
                )
        return dice

    scores: dict[tuple[str, str], float] = {}
    for case_scores in ordered_map(score, [case for case in audit.side("val") if case.name in diseased]):
        scores |= case_scores
        if time.monotonic() > deadline:
            break
    return ThresholdScores({name: best.describe(index) for index, name in enumerate(names)}, scores)


def class_floors(evaluation: Evaluation, splits: Sequence[ThresholdScores]) -> Iterator[Floor]:
    """For each class that a scored case holds. An ensemble has one split for each fold."""
    dice = {key: value for split in splits for key, value in split.dice.items()}
    for label in evaluation.labels:
        validated = [row for row in evaluation.diseased_rows if row.subject.label == label]
        if rows := [row for row in validated if (row.subject.case, label) in dice]:
            yield Floor(
                label=label,
                rules=[split.rules[label] for split in splits],
                subjects=[row.subject for row in rows],
                model_case_dice=[row.metrics["dice"] for row in rows],
                threshold_case_dice=[dice[row.subject.case, label] for row in rows],
                validated_cases=len(validated),
            )
