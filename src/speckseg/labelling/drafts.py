"""A draft: the candidates that are put before a person, from a model or from a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from speckseg.core.arrays import Array
from speckseg.core.components import Components
from speckseg.core.image import Image
from speckseg.core.sorted_indices import is_among
from speckseg.data.cases import Case
from speckseg.data.channels import pick_channels, read_case_image
from speckseg.data.labels.case_classes import read_case_classes
from speckseg.data.labels.meaning import Labels
from speckseg.detection.candidates import detect, find_candidates
from speckseg.inference.close_up import MOST_CANDIDATE_VOXELS
from speckseg.inference.model import Model, load
from speckseg.inference.result import Result
from speckseg.labelling.marks import MAX_MARKS_A_CLASS, Mark, State, in_state, marks_in, undecided, voxels_of
from speckseg.labelling.versions import DraftScore

_MAX_FAINT_MARKS_A_CLASS = 20
_FAINT_SHARE_OF_THRESHOLD = 0.4


class Draft(BaseModel):
    model_config = ConfigDict(frozen=True)

    maker: str
    """Another maker may know better."""
    marks: tuple[Mark, ...] = Field((), exclude=True)
    is_fair_test: bool = False
    """Whether a model made it without help, and had never seen the image."""
    warnings: tuple[str, ...] = ()

    def score(self, accepted: Sequence[Mark]) -> DraftScore:
        """The Dice counts a voxel only in its right class. A lesion is found if any proposal overlaps it."""
        proposed = in_state("proposed", self.marks)
        shared = total = 0
        for number in {mark.class_number for mark in (*proposed, *accepted)}:
            true = voxels_of(mark for mark in accepted if mark.class_number == number)
            drafted = [mark for mark in proposed if mark.class_number == number]
            shared += sum(mark.shared_voxels(true) for mark in drafted)
            total += sum(sum(mark.runs[1::2]) for mark in drafted) + len(true)
        return DraftScore(
            dice=2 * shared / total if total else None,
            lesions=len(accepted),
            found=len(accepted) - len(undecided(accepted, proposed)),
            false_alarms=len(undecided(proposed, accepted)),
        )


@dataclass(frozen=True)
class ProjectModel:
    """A model that a project was given or has trained."""

    number: int
    folder: Path
    digest: str
    class_numbers: tuple[int, ...]
    """The project's number for each of its classes."""

    @property
    def maker(self) -> str:
        return self.digest

    @cached_property
    def loaded(self) -> Model:
        return load(self.folder, "cpu")  # A GPU would need torch in the server.

    def input_for(self, case: Case, image: Image | None = None) -> Image:
        """The channels that it takes. `image` is all of the case's, if they have been read."""
        picked = pick_channels(case, self.loaded.card.channels)
        is_whole = list(picked.images.values()) == list(case.images.values())
        return image if image and is_whole else read_case_image(picked)

    def draft(self, case: Case, image: Image | None = None) -> Draft:
        result = self.loaded.predict(self.input_for(case, image))
        points = result.card.operating_points
        proposed: list[Mark] = []
        for number, kept in zip(self.class_numbers, detect(result.maps, points), strict=True):
            proposed += _candidates(kept.components, kept.confidences, number, "proposed", MAX_MARKS_A_CLASS)
        return Draft(
            maker=self.maker,
            marks=(*proposed, *self._faint(result, proposed)),
            is_fair_test=not result.trained_on,
            warnings=tuple(result.warnings),
        )

    def _faint(self, result: Result, proposed: Sequence[Mark]) -> list[Mark]:
        """The candidates that the operating point drops, and those that a lower threshold adds."""
        faint: list[Mark] = []
        for index, point in enumerate(result.card.operating_points):
            if result.maps.marked_voxels(index, _FAINT_SHARE_OF_THRESHOLD * point.threshold) > MOST_CANDIDATE_VOXELS:
                continue  # In a flooded scan they would take a gigabyte, and help nobody.
            found: list[Mark] = []
            for share in (1, _FAINT_SHARE_OF_THRESHOLD):
                candidates = find_candidates(result.maps, index, share * point.threshold)
                confidences = point.confidences(candidates.mean_probabilities, candidates.working_voxels)
                parts = candidates.components
                taken = is_among(parts.flat_indices, voxels_of([*proposed, *faint, *found]))
                is_new = np.bincount(parts.owners[taken], minlength=parts.count) == 0
                room = _MAX_FAINT_MARKS_A_CLASS - len(found)
                found += _candidates(parts.kept(is_new), confidences[is_new], self.class_numbers[index], "faint", room)
            faint += found
        return faint


@dataclass(frozen=True)
class PredictedMask:
    """A mask that `speckseg predict` wrote."""

    path: Path
    labels: Labels
    class_numbers: tuple[int, ...]

    @property
    def maker(self) -> str:
        return f"prediction {self.path.stat().st_mtime_ns}"

    def draft(self, case: Case, image: Image) -> Draft:
        classes = read_case_classes(case.with_masks([self.path]), self.labels, image.grid)
        marks = marks_in(classes, len(self.labels.classes), image.grid, "proposed", "model")
        renumbered = (mark.but(class_number=self.class_numbers[mark.class_number - 1]) for mark in marks)
        return Draft(maker=self.maker, marks=tuple(renumbered))


def _candidates(parts: Components, confidences: Array, class_number: int, state: State, most: int) -> list[Mark]:
    """The most confident first."""
    best = np.argsort(-confidences, kind="stable")[:most]
    ranks = np.full(parts.count, -1)
    ranks[best] = np.arange(len(best))
    ranked = parts.regrouped(ranks)
    return [
        Mark.of(voxels, class_number=class_number, state=state, origin="model", confidence=round(confidence, 3))
        for voxels, confidence in zip(ranked.split(ranked.flat_indices), confidences[best].tolist(), strict=True)
    ]
