"""Validation on whole cases, through the same predictor, files and scorer that users run.

Cases are first predicted and swept, and then thresholded and scored at an operating point that was fitted without them.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from speckseg.core.errors import raise_problems
from speckseg.core.progress import track
from speckseg.core.storage import scratch_folder
from speckseg.data.audit.dataset import Audit
from speckseg.data.audit.fingerprint import tiniest_working_voxels
from speckseg.data.cases import Case
from speckseg.data.channels import read_case_image
from speckseg.data.labels.case_classes import read_case_classes
from speckseg.data.labels.dust import whole_lesions
from speckseg.detection.calibration import fit_curve, fit_points
from speckseg.detection.probabilities import ProbabilityMaps
from speckseg.detection.sweep import THRESHOLDS, Sweep, sweep_case
from speckseg.evaluation.floor import Floor, ThresholdScores, class_floors, score_threshold
from speckseg.evaluation.folder import Sources
from speckseg.evaluation.pairs import Pair, PairLabels
from speckseg.evaluation.records import Rules
from speckseg.evaluation.scoring import PairScores, gather, score_pair
from speckseg.evaluation.summary import Evaluation
from speckseg.inference.case_confidences import with_confidences
from speckseg.inference.model import Model
from speckseg.inference.outputs import PredictionWriter, WriterOptions
from speckseg.inference.result import Result
from speckseg.model.card import ModelCard
from speckseg.model.runtimes.interface import Runtime

_MAX_CHECKED_CASES = 8
_CROSS_FITS = 5
_FLOOR_LEAST_S = 2.0
_FLOOR_TIME_SHARE = 0.015
_CLOSE_UP_SLOWING = 1.5  # The checks leave that stage out, since an early network has too many candidates.


@dataclass(frozen=True, eq=False)
class Validation:
    evaluation: Evaluation
    sources: Sources
    sweeps: Sequence[Sequence[Sweep]]
    """By case and class."""
    tiniest_voxels: Sequence[float]
    swamped: Sequence[str]
    """The cases that were marked too widely to score, and count as missed."""
    threshold_scores: Sequence[ThresholdScores] = ()
    """The best single threshold on the same cases, for each split."""

    @property
    def floors(self) -> list[Floor]:
        return list(class_floors(self.evaluation, self.threshold_scores))

    def with_threshold_scores(self, audit: Audit, training_s: float) -> Self:
        """They may take a small share of the time that the training took."""
        allowance_s = max(_FLOOR_LEAST_S, _FLOOR_TIME_SHARE * training_s)
        return replace(self, threshold_scores=[score_threshold(audit, self.evaluation, allowance_s)])

    @cached_property
    def card_values(self) -> dict[str, Any]:
        """The operating points and curves, fitted on all the cases."""
        points = fit_points(self.sweeps, self.tiniest_voxels)
        curves = tuple(fit_curve([case[index] for case in self.sweeps], point) for index, point in enumerate(points))
        return {"operating_points": points, "curves": curves}

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        found = [part.evaluation for part in parts]
        seen = frozenset(case for each in found for case in each.trained_on)
        scores = (PairScores(each.unit, each.rows, each.lesions, each.totals) for each in found)
        evaluation = gather(scores, Rules(), seen)
        pairs = {name: pair for part in parts for name, pair in part.sources.pairs.items()}
        sweeps = [case for part in parts for case in part.sweeps]
        tiniest = list(map(min, zip(*(part.tiniest_voxels for part in parts), strict=True)))
        swamped = [case for part in parts for case in part.swamped]
        threshold_scores = [split for part in parts for split in part.threshold_scores]
        return cls(evaluation, Sources(pairs, parts[0].sources.labels), sweeps, tiniest, swamped, threshold_scores)


class Validator:
    def __init__(self, card: ModelCard, audit: Audit, folder: Path) -> None:
        self._card = card
        self._cases = audit.side("val")
        self._folder = folder
        self.case_count = len(self._cases)
        diseased = [case for case in self._cases if audit.facts[case.name].has_lesions]
        self._checked = list(diseased or self._cases)[:_MAX_CHECKED_CASES]
        self._pair_labels = PairLabels(card.labels, card.labels)
        self._tiniest_voxels = tiniest_working_voxels(
            audit.fingerprint, card.plan.preprocessing, len(card.labels.classes)
        )
        self._scoring_s = 0.0
        self.case_s: float | None = None
        """How long a case took in the last check."""

    def check(self, runtime: Runtime, allowance_s: float) -> float | None:
        """The mean Dice of the few cases that fit the allowance, the same ones each time."""
        if not self._checked or (self.case_s or 0) > 3 * allowance_s:
            return None
        model = Model(self._card, runtime)
        durations_s: list[float] = []
        dice = []
        with scratch_folder(self._folder.parent) as scratch:
            writer = self._writer(scratch, self._checked)
            for case in self._checked:
                started_at = time.monotonic()
                maps, sweeps = self._sweep(case, model)
                swept_at = time.monotonic()
                pair = _write(case, _scorable(maps, sweeps, self._card), self._card, writer)
                del maps  # Scoring a flooded scan needs the room.
                scores = score_pair(pair, self._pair_labels, Rules())
                self._scoring_s = time.monotonic() - swept_at
                durations_s.append(time.monotonic() - started_at)
                dice += [row.metrics["dice"] for row in scores.rows if "dice" in row.metrics]
                # The first case also pays for warming up, so a second is timed if it can be afforded.
                limit_s = 8 * allowance_s if len(durations_s) == 1 else allowance_s
                if self.case_s is None and sum(durations_s) > limit_s:
                    break
        self._checked = self._checked[: len(durations_s)]
        self.case_s = fmean(durations_s[1:] or durations_s) * (
            _CLOSE_UP_SLOWING if self._card.plan.close_up.enabled else 1
        )
        return fmean(dice) if dice else None

    def finish(self, runtime: Runtime, close_up: Runtime | None, deadline: float) -> Validation:
        """Score every case with the stored model's runtime, or as many as fit before the deadline."""
        model = Model(self._card, runtime, close_up)
        writer = self._writer(self._folder, self._cases)
        sweeps: dict[str, list[Sweep]] = {}
        waiting: list[tuple[Case, Callable[[], ProbabilityMaps]]] = []
        with scratch_folder(self._folder.parent) as scratch:
            for case in track(self._cases, "Validating"):
                maps, sweeps[case.name] = self._sweep(case, model)
                waiting.append((case, maps.set_aside(scratch / f"{len(waiting)}.npy")))
                del maps
                if time.monotonic() + (self.case_s or 0) + len(waiting) * self._scoring_s > deadline:
                    break
            cards = self._cross_fitted(self._cases[: len(waiting)], sweeps)
            pairs = [
                _write(case, _scorable(read_maps(), sweeps[case.name], cards[case.name]), cards[case.name], writer)
                for case, read_maps in waiting
            ]
        writer.finish()
        pairs = with_confidences(pairs, self._card.labels)
        seen = frozenset(entry.case for entry in writer.manifest.masks.values() if entry.trained_on)
        evaluation = gather((score_pair(pair, self._pair_labels, Rules()) for pair in pairs), Rules(), seen)
        sources = Sources({pair.case: pair for pair in pairs}, self._pair_labels)
        swamped = [name for name, card in cards.items() if _swamping(sweeps[name], card)]
        return Validation(evaluation, sources, list(sweeps.values()), self._tiniest_voxels, swamped)

    def _cross_fitted(self, cases: Sequence[Case], sweeps: dict[str, list[Sweep]]) -> dict[str, ModelCard]:
        """For each case a card that was fitted without its patient, so that its score does not flatter."""
        patients = {name: number for number, name in enumerate(dict.fromkeys(c.group or c.name for c in cases))}
        parts = {case.name: patients[case.group or case.name] % _CROSS_FITS for case in cases}
        points = {
            part: fit_points(
                [by_class for name, by_class in sweeps.items() if parts[name] != part], self._tiniest_voxels
            )
            for part in set(parts.values())
        }
        return {name: self._card.model_copy(update={"operating_points": points[part]}) for name, part in parts.items()}

    def _writer(self, folder: Path, cases: Sequence[Case]) -> PredictionWriter:
        writer = PredictionWriter(folder, self._card, cases, WriterOptions(probabilities=True))
        # A training that version 0.4 began has left such files, and they must not cost the finished model.
        writer.set_aside_unrecorded(cases)
        writer.claim(cases, {})
        raise_problems(list(writer.kept.values()))
        return writer

    def _sweep(self, case: Case, model: Model) -> tuple[ProbabilityMaps, list[Sweep]]:
        result = model.predict(case)
        truth = read_case_classes(case, self._card.labels, result.image.grid)
        lesions = whole_lesions(truth, len(self._card.labels.classes), result.image.grid)
        return result.maps, sweep_case(result.maps, truth, lesions)


def _write(case: Case, maps: ProbabilityMaps, card: ModelCard, writer: PredictionWriter) -> Pair:
    assert case.mask is not None
    writer.write(case, Result(read_case_image(case), maps, card))
    mask = writer.folder / writer.file_names[case.name]
    files = (mask, case.mask, case.first_image, writer.probability_files(case))
    pair = Pair(case.name, case.group or case.name, *files, further_masks=case.further_masks, in_pixels=case.in_pixels)
    return replace(pair, aligned=case) if case.align else pair


def _swamping(sweeps: Sequence[Sweep], card: ModelCard) -> set[int]:
    """The classes that mark too much of the case, at their threshold, to be scored."""
    return {
        index
        for index, (sweep, point) in enumerate(zip(sweeps, card.operating_points, strict=True))
        if sweep.levels[THRESHOLDS.index(point.threshold)] is None
    }


def _scorable(maps: ProbabilityMaps, sweeps: Sequence[Sweep], card: ModelCard) -> ProbabilityMaps:
    swamping = _swamping(sweeps, card)
    return replace(maps, pieces={index: pieces for index, pieces in maps.pieces.items() if index not in swamping})
