"""One row of a study on one data set with one seed. Each stage that has finished is kept."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from speckseg.api.evaluate import evaluate
from speckseg.core.errors import InputError, raise_problems
from speckseg.core.ownership import OutputFolder
from speckseg.core.storage import link, write_json, write_text
from speckseg.data.cases import Case, safe_file_name
from speckseg.data.labels.meaning import Labels
from speckseg.data.layouts.inputs import Inputs
from speckseg.data.layouts.table import write_table
from speckseg.evaluation.folder import SUMMARY_FILE
from speckseg.evaluation.protocols import PROTOCOLS
from speckseg.model.folder import CARD_FILE
from speckseg.studies.mask_files import with_empty_mask
from speckseg.studies.study_data import StudyData
from speckseg.studies.study_file import SWEPT_METRICS

STUDY_SOURCE = "benchmark"
"""A study's tables are of whatever runs its folder holds."""
_STAMP_FILE = "run.json"
_TEST_DIGEST_FILE = "data-digest.txt"
_TRUTH_FILE = "cases.csv"
_EMPTY_MASKS_FOLDER = "masks"
_DIGEST_KEY = "training_files"


@dataclass(frozen=True)
class Run(ABC):
    data: StudyData
    row: str
    seed: int
    protocol: str
    metrics: frozenset[str] | None
    """Those that the study's measures take from this data set. None if the study shows all."""
    output: Path
    overwrite: bool

    def __str__(self) -> str:
        return f"{self.row} on {self.data.name}{self.data.fold_suffix.replace('-', ' ')}, seed {self.seed}"

    @property
    def folder(self) -> Path:
        return self.output / "runs" / safe_file_name(self.data.name) / safe_file_name(self.row) / f"seed-{self.seed}"

    def evaluation_folder(self, test: str) -> Path:
        return self._scores_folder(test) / "evaluation"

    def summary(self, test: str) -> dict[str, Any]:
        return dict(json.loads((self.evaluation_folder(test) / SUMMARY_FILE).read_text(encoding="utf-8")))

    def is_scored(self, test: str) -> bool:
        """On the test set as it is now, and with the probabilities that the study needs."""
        if not (self.evaluation_folder(test) / SUMMARY_FILE).exists():
            return False
        digest = self._scores_folder(test) / _TEST_DIGEST_FILE
        if not digest.exists():  # Older folders have none.
            return True
        return digest.read_text(encoding="utf-8") in {self._test_stamp(test), self._test_stamp(test, True)}

    def require_same_run(self) -> None:
        """Picking up a run of other settings or data would put its figures under this row's name."""
        path = self.folder / _STAMP_FILE
        stamp = self._stamp()
        # Older folders have no digest, and take that of the data as they are now.
        earlier = {_DIGEST_KEY: stamp[_DIGEST_KEY]}
        if path.exists():
            earlier |= json.loads(path.read_text(encoding="utf-8"))
        changed = [key.replace("_files", " files") for key, value in stamp.items() if earlier.get(key) != value]
        if changed and self._has_results():
            raise InputError(
                f"{self.folder}: its run differs in {', '.join(changed)}. Delete it, or choose another -o."
            )

    def finish(self, device: str) -> None:
        write_json(self.folder / _STAMP_FILE, self._stamp())
        self._train(device)
        for test in self.data.tests:
            digest = self._scores_folder(test) / _TEST_DIGEST_FILE
            if not self.is_scored(test):
                self._forget_scores(test)
                write_text(digest, self._test_stamp(test))
                self._score(test, device)
            elif not digest.exists():
                write_text(digest, self._test_stamp(test, PROTOCOLS[self.protocol].uses_probabilities))

    @abstractmethod
    def description(self) -> dict[str, Any]:
        """Of the finished run: its network, encoder, default_encoder, pretrained and steps."""

    @abstractmethod
    def _method_stamp(self) -> dict[str, Any]:
        """What decides the result, apart from the data."""

    @abstractmethod
    def _train(self, device: str) -> None:
        """Make whatever is stored for each fold, unless it is there."""

    @abstractmethod
    def _validation_cases(self, fold: int | None) -> list[Case]:
        """Those that this fold does not learn from."""

    @abstractmethod
    def _inputs(self, source: Path) -> Inputs:
        """What there is to predict in a folder or a CSV."""

    @abstractmethod
    def _predict(self, found: Inputs, folds_by_case: Mapping[str, int | None], folder: Path, device: str) -> Labels:
        """Write the predictions, and return what their values mean. An unlisted case falls to the first fold."""

    @property
    def _needs_probabilities(self) -> bool:
        """Sweeping their thresholds is most of the cost of scoring."""
        protocol = PROTOCOLS[self.protocol]
        if self.metrics is None or protocol.by_slice:
            return protocol.uses_probabilities
        return not self.metrics.isdisjoint(SWEPT_METRICS)

    def _has_results(self) -> bool:
        return any(self.folder.glob(f"*/{CARD_FILE}")) or any(self.folder.glob(f"*/*/evaluation/{SUMMARY_FILE}"))

    def _forget_scores(self, test: str) -> None:
        (self.evaluation_folder(test) / SUMMARY_FILE).unlink(missing_ok=True)

    def _stamp(self) -> dict[str, Any]:
        stamp = {"data": link(self.data.training, self.folder), _DIGEST_KEY: self.data.training_digest}
        stamp |= self.data.entry.model_dump(include={"label", "ignore_label", "channel", "folds"})
        return dict(json.loads(json.dumps(stamp | self._method_stamp())))

    def _test_stamp(self, test: str, has_probabilities: bool = False) -> str:
        kind = "probabilities" if has_probabilities or self._needs_probabilities else "masks"
        return f"{self.data.tests[test].digest} {kind}\n"

    def _scores_folder(self, test: str) -> Path:
        return self.folder / self.protocol / (safe_file_name(test) + self.data.fold_suffix)

    def _score(self, test: str, device: str) -> None:
        test_set = self.data.tests[test]
        folder = self._scores_folder(test)
        truth = folder / _TRUTH_FILE
        folds_by_case = {}
        if test_set.folder is None:
            folds_by_case = self._list_held_out(folder)
        elif test_set.is_healthy:
            self._list_healthy(test_set.folder, folder)
        else:
            truth = test_set.folder
        labels = self._predict(self._inputs(truth), folds_by_case, folder / "predictions", device)
        by_value = labels.rule == "values" and not any(entry.segments for entry in labels.classes)
        evaluate(
            folder / "predictions",
            truth,
            self.evaluation_folder(test),
            protocol=self.protocol,
            label=labels.as_specs() if by_value else None,
            ignore_label=labels.ignored if by_value else None,
            overwrite=self.overwrite,
        )

    def _list_held_out(self, folder: Path) -> dict[str, int | None]:
        """Returns the fold that held each case out."""
        if self.data.test_cases:
            held_out = [(case, self.data.fold_numbers[0]) for case in self.data.test_cases]
        else:
            held_out = [(case, fold) for fold in self.data.fold_numbers for case in self._validation_cases(fold)]
        if not held_out:
            raise InputError(f"{self.data.training}: no case could be held out to score on.")
        with OutputFolder(folder, self.overwrite).staged(STUDY_SOURCE) as scratch:
            write_table(scratch / _TRUTH_FILE, [case for case, _ in held_out], home=folder)
        return {case.name: fold for case, fold in held_out}

    def _list_healthy(self, images: Path, folder: Path) -> None:
        """Give each image an empty mask, so that it is scored like any other."""
        found = self._inputs(images)
        raise_problems(found.failures if found.cases else [f"{images}: it holds no images that the model can take."])
        with OutputFolder(folder, self.overwrite).staged(STUDY_SOURCE) as scratch:
            cases = [
                with_empty_mask(case, scratch / _EMPTY_MASKS_FOLDER, folder / _EMPTY_MASKS_FOLDER)
                for case in found.cases
            ]
            write_table(scratch / _TRUTH_FILE, cases, home=folder)
