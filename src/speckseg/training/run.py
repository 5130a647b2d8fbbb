"""One training run, from an audited data set and a plan to a saved, validated model."""

import hashlib
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import torch

from speckseg import ranks
from speckseg.catalogue import is_own_network
from speckseg.datasets.cases import Case
from speckseg.errors import InputError, raise_problems
from speckseg.inference.card import CHECKPOINT_FILE, PREDICTIONS_FOLDER, RUN_FOLDER, ModelCard
from speckseg.inference.doubts import TrainingRange
from speckseg.inference.operating_point import OperatingPoint
from speckseg.inference.runtimes import batch_size, network_to_name, open_runtime
from speckseg.inference.torch_runtime import TorchRuntime, build_network
from speckseg.parallel import successes
from speckseg.planning.audit import Audit
from speckseg.planning.plan import Plan
from speckseg.progress import clock_text, log, track
from speckseg.storage import scratch_folder
from speckseg.training.cache import CachedCase, cache_case, drop_stale_cases
from speckseg.training.checkpoints import Checkpoints, HistoryPoint, Standing
from speckseg.training.fine_tuning import take_weights
from speckseg.training.learner import Learner
from speckseg.training.loop import fit
from speckseg.training.rehearsal import rehearse_own_network
from speckseg.training.sampler import Sampler
from speckseg.training.saving import export_model, publish_model, saving_estimate_s
from speckseg.training.schedule import Schedule, StepSchedule, TimedSchedule
from speckseg.training.validation import Validation, Validator

REPORT_S = 3.0
_MAX_VALIDATION_SHARE = 0.2
_CHECK_SHARE = 0.005
_STEPS_CHECK_S = 2.0
_OVERRUN_SHARE = 0.04
_PACKAGES = ("speckseg", "torch", "timm", "numpy", "onnx")


@dataclass(frozen=True)
class RunSettings:
    started_at: float
    """When the command began, on the monotonic clock."""
    budget_s: float | None
    steps: int | None
    """With neither, the plan's epochs set the length."""
    seed: int
    device: str
    encoder_weights: Path | None
    start_from: Path | None
    seen_before: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class FinishedRun:
    history: list[HistoryPoint]
    validation: Validation | None


def run_training(audit: Audit, plan: Plan, settings: RunSettings, folder: Path) -> FinishedRun:
    """It continues from the folder's checkpoint, if there is one, and leaves that for the caller to delete."""
    classes, held_out, home = len(audit.labels.classes), audit.side("val"), folder / RUN_FOLDER
    checkpoints, card = Checkpoints(home / CHECKPOINT_FILE), _card(audit, plan, settings)
    standing = _standing(checkpoints, audit, plan)
    device = settings.device
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        network = _first_network(card, settings, is_resumed=standing.step > 0)
        runtime = TorchRuntime(network, device, plan.network_dims, batch_size(plan, device))
        sampler = Sampler(_cached_cases(audit, plan), plan, classes, settings.seed)
        learner = Learner(runtime, plan, settings.seed)
        if standing.step:
            checkpoints.restore(network, learner.optimiser)
            log.info("Resuming after step %d.", standing.step)
        validator = Validator(card, runtime, audit, home / PREDICTIONS_FOLDER)
        closing_s, budget_s = saving_estimate_s(network) + REPORT_S, settings.budget_s
        schedule = _schedule(settings, standing, closing_s, lambda: (plan.epochs or 1) * sampler.epoch_steps())

        def check() -> float | None:
            try:
                dice = validator.check(_CHECK_SHARE * budget_s if budget_s else _STEPS_CHECK_S)
            except OSError:  # A full disk costs a point of the curve, and not the training.
                return None
            if budget_s and validator.case_s:
                cases = min(len(held_out), max(1, _MAX_VALIDATION_SHARE * budget_s // validator.case_s))
                schedule.reserve_s = closing_s + cases * validator.case_s
            return dice

        log.info("Training on %s in %s.", settings.device, "bfloat16" if runtime.bfloat16 else "float32")
        fit(learner, sampler, schedule, check, standing, checkpoints)

    def finish() -> Validation | None:
        outcome = {"steps": standing.step, "plan": plan.model_copy(update={"batch_size": standing.batch_size})}
        with scratch_folder(folder) as scratch:
            saved = export_model(scratch, network, card.model_copy(update=outcome))
            validation = None
            if held_out:
                # The operating point must suit the graph and precision that users run, which differ from torch's.
                stored = open_runtime(scratch, saved, device, network_to_name(device, plan.network), "auto")
                left_s = schedule.seconds_left(standing.step) - REPORT_S
                deadline = time.monotonic() + left_s + _OVERRUN_SHARE * budget_s if budget_s else math.inf
                validation = validator.finish(stored, deadline)
                saved = saved.model_copy(update=validation.card_values)
            publish_model(scratch, folder, saved)
        return validation

    return FinishedRun(standing.history, ranks.by_leader(finish))


def _standing(checkpoints: Checkpoints, audit: Audit, plan: Plan) -> Standing:
    hashes = "".join(facts.content_hash + facts.classes_hash for facts in audit.fingerprint.cases)
    digest = hashlib.sha256(hashes.encode()).hexdigest()
    standing = checkpoints.standing() or Standing(data_digest=digest, batch_size=plan.batch_size)
    if len({tuple(own) for own in ranks.gathered([digest, standing.step])}) > 1:
        raise InputError("The processes see different data or checkpoints. Put both where every machine sees them.")
    if standing.data_digest != digest:
        raise InputError(
            f"{checkpoints.path}: the training cases have changed since it was written. Restore them, or start again "
            "with --overwrite and without --resume."
        )
    return standing


def _first_network(card: ModelCard, settings: RunSettings, is_resumed: bool) -> torch.nn.Module:
    pretrained = card.plan.pretrained and not is_resumed and not settings.start_from
    network = build_network(card.plan, len(card.labels.classes), pretrained, settings.encoder_weights)
    if settings.start_from and not is_resumed:
        take_weights(network, settings.start_from)
    if is_own_network(card.network):
        with torch.random.fork_rng(devices=[]):
            rehearse_own_network(network, card)
    return network


def _schedule(settings: RunSettings, standing: Standing, closing_s: float, epochs_steps: Callable[[], int]) -> Schedule:
    if settings.budget_s is None:
        return StepSchedule(settings.steps or epochs_steps())
    if standing.step:  # Reading the data again is not charged, or frequent stops would starve the training.
        return TimedSchedule(time.monotonic() + standing.left_s, standing.reserve_s, standing.share_done)
    needed_s = ranks.highest(time.monotonic() - settings.started_at + closing_s)[0]
    if needed_s >= settings.budget_s:
        raise InputError(
            f"Reading the data and saving the model take {clock_text(needed_s)}, which leaves nothing of the budget "
            f"({clock_text(settings.budget_s)}) to train in. Give a larger --budget."
        )
    return TimedSchedule(settings.started_at + settings.budget_s, closing_s)


def _cached_cases(audit: Audit, plan: Plan) -> list[CachedCase]:
    problems: list[str] = []

    def cache(cases: Sequence[Case]) -> list[CachedCase]:
        done = successes(
            lambda case: cache_case(case, audit.facts[case.name], audit.labels, plan),
            track(cases, "Preprocessing"),
            problems,
        )
        return [entry for _, entry in done]

    if ranks.count() > 1:  # Processes that share a cache then find the others' work there.
        cache(ranks.share_of(audit.side("train")))
        ranks.highest(0)
    cached = cache(audit.side("train"))
    raise_problems(problems)
    drop_stale_cases()
    if not any(len(entry.lesion_points) for entry in cached):
        raise InputError("Resampling erases every lesion. Give a finer spacing or a larger patch in --config.")
    if erased := sum(entry.erased_lesions for entry in cached):
        total = len(audit.fingerprint.diameters)
        log.warning(
            "Resampling erases %d of %d lesions. A finer spacing or larger patch in --config keeps them.", erased, total
        )
    return cached


def _card(audit: Audit, plan: Plan, settings: RunSettings) -> ModelCard:
    return ModelCard(
        network=plan.network,
        plan=plan,
        labels=audit.labels,
        channels=tuple(audit.channels),
        layers=audit.cases[0].layers,
        operating_points=(OperatingPoint(),) * len(audit.labels.classes),
        training_range=TrainingRange.of(audit.fingerprint.cases),
        seed=settings.seed,
        steps=0,
        processes=ranks.count(),
        versions={name: version(name) for name in _PACKAGES},
        training_hashes=tuple(
            sorted({*settings.seen_before, *(facts.content_hash for facts in audit.fingerprint.cases)})
        ),
    )
