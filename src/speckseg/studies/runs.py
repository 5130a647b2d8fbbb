"""One row of a study on one data set with one seed. Each stage that has finished is kept."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from speckseg.api.evaluate import evaluate
from speckseg.api.predict import predict_inputs
from speckseg.api.train import train
from speckseg.core.errors import InputError, raise_problems
from speckseg.core.ownership import OutputFolder
from speckseg.core.storage import link, write_json
from speckseg.data.cases import safe_file_name
from speckseg.data.layouts.inputs import gather_inputs
from speckseg.data.layouts.table import read_table, write_table
from speckseg.evaluation.folder import SUMMARY_FILE
from speckseg.evaluation.protocols import PROTOCOLS
from speckseg.inference.model import load
from speckseg.inference.outputs import WriterOptions
from speckseg.model.card import ModelCard, read_card
from speckseg.model.folder import CARD_FILE, RUN_FOLDER, SPLIT_FILE
from speckseg.model.runtimes.selection import network_to_name
from speckseg.studies.study_data import StudyData

STUDY_SOURCE = "benchmark"
"""A study's tables are of whatever runs its folder holds."""
_STAMP_FILE = "run.json"


@dataclass(frozen=True)
class Run:
    data: StudyData
    row: str
    seed: int
    settings: Mapping[str, Any]
    budget_s: float | None
    steps: int | None
    protocol: str
    output: Path
    overwrite: bool

    def __str__(self) -> str:
        return f"{self.row} on {self.data.name}, seed {self.seed}"

    @property
    def folder(self) -> Path:
        return self.output / "runs" / safe_file_name(self.data.name) / safe_file_name(self.row) / f"seed-{self.seed}"

    def evaluation_folder(self, test: str) -> Path:
        return self._scores_folder(test) / "evaluation"

    def is_scored(self, test: str) -> bool:
        return (self.evaluation_folder(test) / SUMMARY_FILE).exists()

    def cards(self) -> list[ModelCard]:
        return [read_card(self._model_folder(fold)) for fold in self.data.fold_numbers]

    def require_same_run(self) -> None:
        """Picking up a run of other settings would put its figures under this row's name."""
        stamp = self.folder / _STAMP_FILE
        trained = any(self.folder.glob(f"*/{CARD_FILE}"))
        earlier = json.loads(stamp.read_text(encoding="utf-8")) if stamp.exists() else {}
        if trained and (changed := [key for key, value in self._stamp().items() if earlier.get(key) != value]):
            raise InputError(
                f"{self.folder}: its run differs in {', '.join(changed)}. Delete it, or choose another -o."
            )

    def finish(self, device: str) -> None:
        write_json(self.folder / _STAMP_FILE, self._stamp())
        for fold in self.data.fold_numbers:
            if not (self._model_folder(fold) / CARD_FILE).exists():
                for test in self.data.tests:  # They would be the scores of a model that is gone.
                    (self.evaluation_folder(test) / SUMMARY_FILE).unlink(missing_ok=True)
                self._train(fold, device)
        for test, folder in self.data.tests.items():
            if not self.is_scored(test):
                self._score(test, folder, device)

    def _stamp(self) -> dict[str, Any]:
        stamp = {"data": link(self.data.training, self.folder), "budget_s": self.budget_s, "steps": self.steps}
        stamp |= self.data.entry.model_dump(include={"label", "ignore_label", "channel", "folds"})
        return dict(json.loads(json.dumps(stamp | {"settings": dict(self.settings)})))

    def _model_folder(self, fold: int | None) -> Path:
        return self.folder / ("model" if fold is None else f"model-fold-{fold}")

    def _scores_folder(self, test: str) -> Path:
        first, *others = self.data.fold_numbers
        suffix = f"-fold-{first}" if first is not None and not others else ""
        return self.folder / self.protocol / (safe_file_name(test) + suffix)

    def _train(self, fold: int | None, device: str) -> None:
        entry = self.data.entry
        train(
            self.data.training,
            self._model_folder(fold),
            budget=self.budget_s,
            steps=self.steps,
            config=self.settings,
            label=entry.label,
            ignore_label=entry.ignore_label,
            channel=list(map(str, entry.channel)),
            fold=fold,
            folds=entry.folds,
            seed=self.seed,
            device=device,
            resume=True,
            overwrite=True,
        )

    def _score(self, test: str, truth: Path | None, device: str) -> None:
        homes = [self._model_folder(fold) for fold in self.data.fold_numbers]
        models = {home: load(home, device, network_to_name(device, self.settings["network"])) for home in homes}
        model = models[homes[0]]
        folder = self._scores_folder(test)
        models_by_case = {}
        if truth is None:
            held_out = [
                (case, models[home])
                for home in homes
                for case in read_table(home / RUN_FOLDER / SPLIT_FILE).cases
                if case.split == self.data.held_out_split and case.mask
            ]
            if not held_out:
                raise InputError(f"{self.data.training}: no case could be held out to score on.")
            truth = folder / "cases.csv"
            with OutputFolder(folder, self.overwrite).staged(STUDY_SOURCE) as scratch:
                write_table(scratch / truth.name, [case for case, _ in held_out], home=folder)
            models_by_case = {case.name: holder for case, holder in held_out}
        options = WriterOptions(probabilities=PROTOCOLS[self.protocol].uses_probabilities, overwrite=self.overwrite)
        found = gather_inputs([truth], model.card.channels, model.card.plan.preprocessing.image_dims, None, None)
        done = predict_inputs(model, found, folder / "predictions", options, False, models_by_case)
        raise_problems(done.failures)
        labels = model.card.labels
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
