"""A run of a method without a network. Its fit is quick and is not stored, so only its scores are kept."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from speckseg.core.errors import InputError, raise_problems
from speckseg.core.image import Image
from speckseg.core.ownership import OutputFolder
from speckseg.core.progress import track
from speckseg.data.audit.dataset import Audit, audit_dataset
from speckseg.data.cases import Case
from speckseg.data.channels import pick_channels, read_case_image
from speckseg.data.labels.meaning import Labels
from speckseg.data.layouts.inputs import Inputs, gather_inputs
from speckseg.data.layouts.predictions import PROBABILITIES_FOLDER
from speckseg.studies.mask_files import write_maps, write_mask
from speckseg.studies.rivals.methods import METHODS, Segmenter
from speckseg.studies.runs import STUDY_SOURCE, Run


@dataclass(frozen=True)
class RivalRun(Run):
    method: str
    _segmenters: dict[int | None, Segmenter] = field(default_factory=dict, init=False, compare=False)
    """By fold, so that one fit serves every test set."""

    def finish(self, device: str) -> None:
        try:
            super().finish(device)
        finally:
            self._segmenters.clear()

    def description(self) -> dict[str, Any]:
        return {"network": self.method, "encoder": None, "default_encoder": None, "pretrained": False, "steps": None}

    def _method_stamp(self) -> dict[str, Any]:
        return {"settings": {"method": self.method}}

    def _train(self, device: str) -> None:
        """Nothing is stored."""

    def _validation_cases(self, fold: int | None) -> list[Case]:
        return self._audit(fold).side("val")

    def _inputs(self, source: Path) -> Inputs:
        audit = self._audit(self.data.fold_numbers[0])
        return gather_inputs([source], audit.channels, audit.fingerprint.dims, None, None)

    def _predict(self, found: Inputs, folds_by_case: Mapping[str, int | None], folder: Path, device: str) -> Labels:
        raise_problems(found.failures)
        first_fold = self.data.fold_numbers[0]
        audit = self._audit(first_fold)
        trained = audit.cases[0]
        segmenters = {fold: self._segmenter(fold) for fold in self.data.fold_numbers}
        target = OutputFolder(folder, self.overwrite)
        with target.staged(STUDY_SOURCE, obsolete=target.written_below(PROBABILITIES_FOLDER)) as scratch:
            for case in track(found.cases, "Predicting"):
                as_trained = replace(case, layers=trained.layers, in_pixels=trained.in_pixels)
                image = read_case_image(pick_channels(as_trained, audit.channels))
                _require_like_training(case, image, audit)
                classes, probabilities = segmenters[folds_by_case.get(case.name, first_fold)](image)
                write_mask(scratch, case, image, classes, audit.labels)
                if self._needs_probabilities:
                    write_maps(scratch, case, image, probabilities, audit.labels)
        return audit.labels

    def _segmenter(self, fold: int | None) -> Segmenter:
        if fold not in self._segmenters:
            self._segmenters[fold] = METHODS[self.method](self._audit(fold), self.seed)
        return self._segmenters[fold]

    def _audit(self, fold: int | None) -> Audit:
        """Split as `train` splits it, so that every row learns from the same cases."""
        entry = self.data.entry
        specs = (tuple(entry.label), tuple(entry.ignore_label), tuple(map(str, entry.channel)))
        if not entry.folds:
            return _shared_audit(self.data.training, self.data.training_digest, *specs, fold, None)
        return _shared_audit(self.data.training, self.data.training_digest, *specs, None, entry.folds).holding_out(fold)


@lru_cache(maxsize=1)
def _shared_audit(
    source: Path,
    digest: str,
    label: tuple[str | int, ...],
    ignore_label: tuple[str | int, ...],
    channel: tuple[str, ...],
    fold: int | None,
    folds: int | None,
) -> Audit:
    """One reading serves every fold and rival. `digest` only keeps changed files from meeting an earlier audit."""
    audit = audit_dataset(source, label, ignore_label, channel, fold, folds)
    raise_problems(audit.problems)
    return audit


def _require_like_training(case: Case, image: Image, audit: Audit) -> None:
    data = audit.fingerprint
    is_grey_or_colour = data.dims == 2 and {image.channels, data.channels} == {1, 3}
    if image.grid.dims != data.dims or not (image.channels == data.channels or is_grey_or_colour):
        raise InputError(
            f"{case.first_image}: it is {image.grid.dims}D with {image.channels} channel(s), and the training cases "
            f"are {data.dims}D with {data.channels}. Convert or remove it."
        )
