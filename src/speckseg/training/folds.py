"""Train one model for each fold, and join them into an ensemble."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from speckseg.config.plan import Plan
from speckseg.core import distributed
from speckseg.core.errors import InputError
from speckseg.core.progress import log
from speckseg.data.audit.dataset import Audit
from speckseg.model.card import read_card
from speckseg.model.folder import CHECKPOINT_FILE, RUN_FOLDER, WEIGHTS_FILE
from speckseg.model.runtimes.torch_runtime import build_network, load_network
from speckseg.model.saving import MAX_WEIGHTS, save_model, saving_estimate_s
from speckseg.networks.ensemble import Ensemble
from speckseg.training.job.report import write_report, write_split
from speckseg.training.job.settings import RunSettings
from speckseg.training.methods.paragraph import Training
from speckseg.training.run import REPORT_S, FinishedRun, train_model
from speckseg.training.validation import Validation


def train_folds(audit: Audit, count: int, plan: Plan, settings: RunSettings, folder: Path) -> FinishedRun:
    """The folds share the budget equally. The result's validation scores each case by the fold that held it out."""
    folds = [audit.holding_out(number) for number in range(count)]
    homes = [folder / RUN_FOLDER / f"fold-{number}" for number in range(count)]
    distributed.by_leader(lambda: write_split(folder, audit))
    closing_s = _closing_s(plan, len(audit.labels.classes), count)
    is_resumed = (homes[0] / RUN_FOLDER / CHECKPOINT_FILE).exists()
    runs = []
    for number, (fold, home) in enumerate(zip(folds, homes, strict=True)):
        log.info("Fold %d of 0 to %d.", number, count - 1)
        now = time.monotonic()
        budget_s = None
        if settings.budget_s:
            total_s = settings.budget_s - closing_s
            # After a stop, the folds before this one count as having taken their shares.
            spent_s = total_s * number / count if is_resumed else now - settings.started_at
            # A budget that has run out is refused by the run, which says how much it needs.
            budget_s = max(1e-3, total_s - spent_s) / (count - number)
        runs.append(train_model(fold, plan, replace(settings, started_at=now, budget_s=budget_s), home))
    joined = _joined(runs) if distributed.is_leader() else runs[-1]
    distributed.by_leader(lambda: _save_ensemble(homes, folder, joined.validation))
    training = Training(plan, settings, folds, joined.records)
    distributed.by_leader(lambda: write_report(folder, training, joined.history, joined.validation))
    return joined


def _closing_s(plan: Plan, classes: int, count: int) -> float:
    network = build_network(plan, classes, pretrained=False)
    if count * sum(parameter.numel() for parameter in network.parameters()) > MAX_WEIGHTS:
        raise InputError(
            f"An ensemble of {count} {plan.network.name} networks exceeds the 2 GB that an ONNX file holds. "
            "Train each fold by itself, with --fold."
        )
    return count * saving_estimate_s(network, plan) + REPORT_S


def _save_ensemble(homes: Sequence[Path], folder: Path, validation: Validation | None) -> None:
    cards = [read_card(home) for home in homes]
    ensemble = Ensemble(load_network(card, home / WEIGHTS_FILE) for card, home in zip(cards, homes, strict=True))
    joint = {
        "members": len(cards),
        "steps": sum(card.steps for card in cards),
        "training_hashes": tuple(sorted({digest for card in cards for digest in card.training_hashes})),
    }
    fitted = validation.card_values if validation else {}
    save_model(folder, ensemble, cards[0].model_copy(update=joint | fitted))


def _joined(runs: Sequence[FinishedRun]) -> FinishedRun:
    history = list(runs[0].history)
    for run in runs[1:]:
        end = history[-1]
        history += [replace(at, step=end.step + at.step, seconds=end.seconds + at.seconds) for at in run.history]
    validation = Validation.joined([run.validation for run in runs if run.validation])
    return FinishedRun(history, validation, [record for run in runs for record in run.records])
