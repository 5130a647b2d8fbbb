"""Validation on whole cases, through the same predictor, files and scorer that users run."""

import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean

from speckseg.datasets.cases import Case
from speckseg.evaluation.folder import Sources
from speckseg.evaluation.pairs import Pair, Reading
from speckseg.evaluation.records import Rules
from speckseg.evaluation.scoring import PairScores, gather, score_pair
from speckseg.evaluation.summary import Evaluation
from speckseg.inference.model import Model
from speckseg.inference.outputs import PredictionWriter
from speckseg.progress import track

_MAX_CHECKED_CASES = 8


class Validator:
    def __init__(self, model: Model, cases: Sequence[Case], with_lesions: Sequence[Case], folder: Path) -> None:
        self._model, self._cases, self._folder = model, cases, folder
        self._checked = list(with_lesions or cases)[:_MAX_CHECKED_CASES]
        self._reading = Reading(model.card.labels, model.card.labels)
        self.case_s: float | None = None
        """How long a case took in the last check."""

    def check(self, allowance_s: float) -> float | None:
        """The mean Dice of the few cases that fit the allowance, the same ones each time."""
        if not self._checked or (self.case_s or 0) > 3 * allowance_s:
            return None
        marks, dice = [time.monotonic()], []
        for _, scores in self._score(self._checked, self._writer(self._checked)):
            marks.append(time.monotonic())
            dice += [row.metrics["dice"] for row in scores.rows if "dice" in row.metrics]
            # The first case also pays for warming up, so a second is timed if it can be afforded.
            if self.case_s is None and marks[-1] - marks[0] > allowance_s * (1 if len(marks) > 2 else 8):
                break
        self._checked = self._checked[: len(marks) - 1]
        timed = marks[1:] if len(marks) > 2 else marks
        self.case_s = (timed[-1] - timed[0]) / (len(timed) - 1)
        return fmean(dice) if dice else None

    def finish(self, deadline: float) -> tuple[Evaluation, Sources]:
        """Score every case, or as many as fit before the deadline."""
        writer, scored = self._writer(self._cases), []
        for pair_and_scores in self._score(track(self._cases, "Validating"), writer):
            scored.append(pair_and_scores)
            if time.monotonic() + (self.case_s or 0) > deadline:
                break
        writer.finish()
        seen = frozenset(entry.case for entry in writer.manifest.masks.values() if entry.trained_on)
        evaluation = gather((scores for _, scores in scored), Rules(), seen)
        return evaluation, Sources({pair.case: pair for pair, _ in scored}, self._reading)

    def _writer(self, cases: Sequence[Case]) -> PredictionWriter:
        shutil.rmtree(self._folder, ignore_errors=True)
        return PredictionWriter(self._folder, self._model.card, cases, "same")

    def _score(self, cases: Iterable[Case], writer: PredictionWriter) -> Iterator[tuple[Pair, PairScores]]:
        for case in cases:
            assert case.mask is not None
            writer.write(case, self._model.predict(case), probabilities=True)
            name = writer.file_names[case.name]
            files = self._folder / name, case.mask, case.first_image, writer.probability_files(case)
            pair = Pair(case.name, case.group or case.name, *files)
            yield pair, score_pair(pair, self._reading, Rules())
