"""One training run, from an audited data set and a plan to a saved, validated model."""

import hashlib
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import torch

from speckseg.config.plan import Plan
from speckseg.core import distributed
from speckseg.core.errors import InputError
from speckseg.core.progress import clock_text, log
from speckseg.core.storage import scratch_folder
from speckseg.data.audit.dataset import Audit
from speckseg.data.series.protocol import protocols_of
from speckseg.detection.operating_point import OperatingPoint
from speckseg.model.card import ModelCard
from speckseg.model.folder import CHECKPOINT_FILE, PREDICTIONS_FOLDER, RUN_FOLDER
from speckseg.model.runtimes.selection import batch_size, network_to_name, open_runtimes
from speckseg.model.runtimes.torch_runtime import TorchRuntime
from speckseg.model.saving import export_model, publish_model, saving_estimate_s
from speckseg.model.training_range import TrainingRange
from speckseg.training.cache import CachedCase, cache_training_cases
from speckseg.training.callbacks.cancelling import Cancelling
from speckseg.training.callbacks.checkpointing import Checkpointing
from speckseg.training.callbacks.progress import Progress
from speckseg.training.callbacks.validating import Validating
from speckseg.training.checkpoint import read_state, restore_checkpoint
from speckseg.training.initialisation.first_network import first_network
from speckseg.training.job.report import announce_split, write_report, write_split
from speckseg.training.job.settings import RunSettings
from speckseg.training.learner import Learner
from speckseg.training.methods.paragraph import Training
from speckseg.training.methods.record import RunRecord
from speckseg.training.methods.recording import record_launch, run_record
from speckseg.training.samplers.batches import Batches
from speckseg.training.samplers.by_epochs import epoch_slices
from speckseg.training.schedule import Schedule, StepSchedule, TimedSchedule
from speckseg.training.state import HistoryPoint, TrainingState
from speckseg.training.trainer import Trainer
from speckseg.training.validation import Validation, Validator

REPORT_S = 3.0
_OVERRUN_SHARE = 0.04
_PACKAGES = ("speckseg", "torch", "timm", "numpy", "onnx")


@dataclass(frozen=True, eq=False)
class FinishedRun:
    history: list[HistoryPoint]
    validation: Validation | None
    """None without validation cases, and in every process but the leader."""
    records: list[RunRecord]
    """One for each network."""


def train_model(audit: Audit, plan: Plan, settings: RunSettings, folder: Path) -> FinishedRun:
    """Train, save, validate and report on one model.

    It continues from the folder's checkpoint, if there is one, and leaves that for the caller to delete.
    """
    announce_split(audit)
    distributed.by_leader(lambda: write_split(folder, audit))
    card = _card(audit, plan, settings)
    validator = Validator(card, audit, folder / RUN_FOLDER / PREDICTIONS_FOLDER)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        trainer = _trainer(audit, card, settings, validator, folder / RUN_FOLDER / CHECKPOINT_FILE)
        log.info(
            "Training on %s in %s.", settings.device, "bfloat16" if trainer.learner.runtime.bfloat16 else "float32"
        )
        record_launch(trainer, card.versions)
        trainer.fit()
    validation = distributed.by_leader(lambda: _save(trainer, card, settings, validator, folder))
    history = trainer.state.history
    records = [run_record(trainer)]
    if validation:
        validation = validation.with_threshold_scores(audit, history[-1].seconds)
    distributed.by_leader(lambda: write_report(folder, Training(plan, settings, [audit], records), history, validation))
    return FinishedRun(history, validation, records)


def _trainer(audit: Audit, card: ModelCard, settings: RunSettings, validator: Validator, checkpoint: Path) -> Trainer:
    plan = card.plan
    state = _state(checkpoint, audit, plan)
    is_resumed = state.step > 0
    network = first_network(card, settings.encoder_weights, settings.start_from, is_resumed)
    runtime = TorchRuntime(network, settings.device, plan.preprocessing.network_dims, batch_size(plan, settings.device))
    cases = cache_training_cases(audit, plan.preprocessing, plan.close_up.max_zoom if plan.close_up.enabled else 1)
    learner = Learner(runtime, plan, settings.seed)
    closing_s = saving_estimate_s(network, plan) + REPORT_S
    if is_resumed:
        restore_checkpoint(checkpoint, network, learner.optimiser)
        log.info("Resuming after step %d.", state.step)
    else:
        state.reserve_s = closing_s
    callbacks = [
        Cancelling(),
        Validating(validator, settings.budget_s, closing_s, state.share_done),
        Checkpointing(checkpoint),
        Progress(),
    ]
    batches = Batches(cases, plan, len(card.labels.classes), settings.seed, settings.device)
    return Trainer(learner, batches, _schedule(settings, state, plan, cases), state, callbacks)


def _state(checkpoint: Path, audit: Audit, plan: Plan) -> TrainingState:
    hashes = "".join(facts.content_hash + facts.classes_hash for facts in audit.fingerprint.cases)
    digest = hashlib.sha256(hashes.encode()).hexdigest()
    state = read_state(checkpoint) or TrainingState(data_digest=digest, batch_size=plan.training.batch_size)
    if len({tuple(seen) for seen in distributed.gathered([digest, state.step])}) > 1:
        raise InputError("The processes see different data or checkpoints. Put both where every machine sees them.")
    if state.data_digest != digest:
        raise InputError(
            f"{checkpoint}: the training cases have changed since it was written. Restore them, or start again "
            "with --overwrite and without --resume."
        )
    return state


def _schedule(settings: RunSettings, state: TrainingState, plan: Plan, cases: Sequence[CachedCase]) -> Schedule:
    if settings.steps:
        return StepSchedule(settings.steps)
    if settings.budget_s is None:
        epoch_steps = math.ceil(len(epoch_slices(cases, plan)) / plan.training.batch_size)
        return StepSchedule((plan.training.epochs or 1) * epoch_steps)
    if state.step:  # Reading the data again is not charged, or frequent stops would starve the training.
        return TimedSchedule(time.monotonic() + state.left_s)
    (needed_s,) = distributed.highest(time.monotonic() - settings.started_at + state.reserve_s)
    if needed_s >= settings.budget_s:
        raise InputError(
            f"Reading the data and saving the model take {clock_text(needed_s)}, which leaves nothing of the budget "
            f"({clock_text(settings.budget_s)}) to train in. Give a larger --budget."
        )
    return TimedSchedule(settings.started_at + settings.budget_s)


def _save(
    trainer: Trainer, card: ModelCard, settings: RunSettings, validator: Validator, folder: Path
) -> Validation | None:
    """Export the network, fit its operating points on the validation cases, and publish it."""
    plan = card.plan.with_settings(batch_size=trainer.state.batch_size)
    card = card.model_copy(update={"steps": trainer.state.step, "plan": plan})
    validation = None
    with scratch_folder(folder) as scratch:
        card = export_model(scratch, trainer.learner.network, card)
        if validator.case_count:
            # The operating point must suit the graph and precision that users run, which differ from torch's.
            network_name = network_to_name(settings.device, card.network)
            runtimes = open_runtimes(scratch, card, settings.device, network_name, "auto")
            validation = validator.finish(*runtimes, _validation_deadline(trainer, settings.budget_s))
            card = card.model_copy(update=validation.card_values)
        publish_model(scratch, folder, card)
    return validation


def _validation_deadline(trainer: Trainer, budget_s: float | None) -> float:
    if not budget_s:
        return math.inf
    left_s = trainer.schedule.seconds_left(trainer.state) - REPORT_S
    return time.monotonic() + left_s + _OVERRUN_SHARE * budget_s


def _card(audit: Audit, plan: Plan, settings: RunSettings) -> ModelCard:
    hashes = {*settings.seen_before, *(facts.content_hash for facts in audit.fingerprint.cases)}
    return ModelCard(
        network=plan.network.name,
        plan=plan,
        labels=audit.labels,
        channels=tuple(audit.channels),
        protocols=protocols_of(audit.side("train")),
        layers=audit.cases[0].layers,
        align=audit.cases[0].align,
        operating_points=(OperatingPoint(),) * len(audit.labels.classes),
        training_range=TrainingRange.of(audit.fingerprint.cases),
        seed=settings.seed,
        steps=0,
        processes=distributed.process_count(),
        versions={name: version(name) for name in _PACKAGES},
        training_hashes=tuple(sorted(hashes)),
    )
