"""Train one model for each fold, and join them into an ensemble."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from speckseg import ranks
from speckseg.errors import InputError
from speckseg.inference.card import CHECKPOINT_FILE, RUN_FOLDER, WEIGHTS_FILE, read_card
from speckseg.inference.torch_runtime import build_network, load_network
from speckseg.networks.ensemble import Ensemble
from speckseg.planning.audit import Audit
from speckseg.planning.plan import Plan
from speckseg.progress import log
from speckseg.training.run import REPORT_S, FinishedRun, RunSettings
from speckseg.training.saving import MAX_WEIGHTS, save_model, saving_estimate_s
from speckseg.training.validation import Validation

TrainOne = Callable[[Audit, Plan, RunSettings, Path], FinishedRun]


def cross_validate(
    folds: Sequence[Audit], plan: Plan, settings: RunSettings, folder: Path, train_one: TrainOne
) -> FinishedRun:
    """The folds share the budget equally. The result's validation scores each case by the fold that held it out."""
    closing_s = _closing_s(plan, len(folds[0].labels.classes), len(folds))
    homes = [folder / RUN_FOLDER / f"fold-{number}" for number in range(len(folds))]
    runs: list[FinishedRun] = []
    is_resumed = (homes[0] / RUN_FOLDER / CHECKPOINT_FILE).exists()
    for audit, home in zip(folds, homes, strict=True):
        log.info("Fold %d of 0 to %d.", len(runs), len(folds) - 1)
        now = time.monotonic()
        if is_resumed and settings.budget_s:  # The folds before this one count as having taken their shares.
            settings = replace(settings, started_at=now - len(runs) * (settings.budget_s - closing_s) / len(folds))
        # A budget that has run out is refused by the run, which says how much it needs.
        left_s = settings.budget_s and max(1e-3, settings.started_at + settings.budget_s - closing_s - now)
        own = replace(settings, started_at=now, budget_s=left_s and left_s / (len(folds) - len(runs)))
        runs.append(train_one(audit, plan, own, home))
    joined = _joined(runs) if ranks.is_leader() else runs[-1]
    ranks.by_leader(lambda: _save_ensemble(homes, folder, joined.validation))
    return joined


def _closing_s(plan: Plan, classes: int, count: int) -> float:
    network = build_network(plan, classes, pretrained=False)
    if count * sum(parameter.numel() for parameter in network.parameters()) > MAX_WEIGHTS:
        raise InputError(
            f"An ensemble of {count} {plan.network} networks exceeds the 2 GB that an ONNX file holds. "
            "Train each fold by itself, with --fold."
        )
    return count * saving_estimate_s(network) + REPORT_S


def _save_ensemble(homes: Sequence[Path], folder: Path, validation: Validation | None) -> None:
    cards = [read_card(home) for home in homes]
    ensemble = Ensemble(load_network(card, home / WEIGHTS_FILE) for card, home in zip(cards, homes, strict=True))
    joint = {
        "members": len(cards),
        "steps": sum(card.steps for card in cards),
        "training_hashes": tuple(sorted({digest for card in cards for digest in card.training_hashes})),
    }
    save_model(folder, ensemble, cards[0].model_copy(update=joint | (validation.card_values if validation else {})))


def _joined(runs: Sequence[FinishedRun]) -> FinishedRun:
    history = list(runs[0].history)
    for run in runs[1:]:
        end = history[-1]
        history += [replace(at, step=end.step + at.step, seconds=end.seconds + at.seconds) for at in run.history]
    return FinishedRun(history, Validation.joined([run.validation for run in runs if run.validation]))
