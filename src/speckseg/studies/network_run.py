"""A run that trains a network."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from speckseg.api.predict import predict_inputs
from speckseg.api.train import train
from speckseg.core.errors import raise_problems
from speckseg.data.cases import Case
from speckseg.data.labels.meaning import Labels
from speckseg.data.layouts.inputs import Inputs, gather_inputs
from speckseg.data.layouts.table import read_table
from speckseg.inference.model import load
from speckseg.inference.outputs import WriterOptions
from speckseg.model.card import read_card
from speckseg.model.folder import CARD_FILE, RUN_FOLDER, SPLIT_FILE
from speckseg.model.runtimes.selection import network_to_name
from speckseg.networks.registry import network_spec
from speckseg.studies.runs import Run


@dataclass(frozen=True)
class NetworkRun(Run):
    settings: Mapping[str, Any]
    budget_s: float | None
    steps: int | None

    def description(self) -> dict[str, Any]:
        cards = [read_card(self._model_folder(fold)) for fold in self.data.fold_numbers]
        network = cards[0].plan.network
        return {
            "network": network.name,
            "encoder": network.encoder,
            "default_encoder": network_spec(network.name).encoder,
            "pretrained": network.pretrained,
            "steps": round(fmean(card.steps for card in cards)),
        }

    def _method_stamp(self) -> dict[str, Any]:
        return {"budget_s": self.budget_s, "steps": self.steps, "settings": dict(self.settings)}

    def _model_folder(self, fold: int | None) -> Path:
        return self.folder / ("model" if fold is None else f"model-fold-{fold}")

    def _train(self, device: str) -> None:
        entry = self.data.entry
        for fold in self.data.fold_numbers:
            if (self._model_folder(fold) / CARD_FILE).exists():
                continue
            for test in self.data.tests:  # They would be the scores of a model that is gone.
                self._forget_scores(test)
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

    def _validation_cases(self, fold: int | None) -> list[Case]:
        cases = read_table(self._model_folder(fold) / RUN_FOLDER / SPLIT_FILE).cases
        return [case for case in cases if case.split == "val"]

    def _inputs(self, source: Path) -> Inputs:
        card = read_card(self._model_folder(self.data.fold_numbers[0]))
        return gather_inputs([source], card.channels, card.plan.preprocessing.image_dims, None, None)

    def _predict(self, found: Inputs, folds_by_case: Mapping[str, int | None], folder: Path, device: str) -> Labels:
        network = network_to_name(device, self.settings["network"])
        models = {fold: load(self._model_folder(fold), device, network) for fold in self.data.fold_numbers}
        first = models[self.data.fold_numbers[0]]
        models_by_case = {name: models[fold] for name, fold in folds_by_case.items()}
        options = WriterOptions(probabilities=self._needs_probabilities, overwrite=self.overwrite)
        raise_problems(predict_inputs(first, found, folder, options, False, models_by_case).failures)
        return first.card.labels
