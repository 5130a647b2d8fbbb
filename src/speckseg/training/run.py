"""One training run, from an audited data set and a plan to a saved, validated model."""

import math
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import torch

from speckseg.catalogue import is_own_network
from speckseg.errors import InputError, raise_problems
from speckseg.evaluation.folder import Sources
from speckseg.evaluation.summary import Evaluation
from speckseg.inference.card import FORMAT_VERSION, RUN_FOLDER, ModelCard
from speckseg.inference.doubts import TrainingRange
from speckseg.inference.model import Model
from speckseg.inference.runtimes import batch_size
from speckseg.inference.torch_runtime import TorchRuntime, build_network
from speckseg.parallel import successes
from speckseg.planning.audit import Audit
from speckseg.planning.plan import Plan
from speckseg.progress import clock_text, log, track
from speckseg.training.cache import CachedCase, cache_case, drop_stale_cases
from speckseg.training.loop import HistoryPoint, fit
from speckseg.training.rehearsal import rehearse_own_network
from speckseg.training.sampler import Sampler
from speckseg.training.saving import save_model, saving_estimate_s
from speckseg.training.schedule import Schedule, StepSchedule, TimedSchedule
from speckseg.training.validation import Validator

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


@dataclass(frozen=True, eq=False)
class FinishedRun:
    history: list[HistoryPoint]
    validation: tuple[Evaluation, Sources] | None


def run_training(audit: Audit, plan: Plan, settings: RunSettings, folder: Path) -> FinishedRun:
    classes, budget_s, held_out = len(audit.labels.classes), settings.budget_s, audit.side("val")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        network = build_network(plan, classes, plan.pretrained, settings.encoder_weights)
        card = _card(audit, plan, settings.seed)
        if is_own_network(plan.network):
            rehearse_own_network(network, card)
        runtime = TorchRuntime(network, settings.device, plan.network_dims, batch_size(plan, settings.device))
        sampler = Sampler(_cached_cases(audit, plan), plan, classes, settings.seed)
        diseased = [case for case in held_out if audit.facts[case.name].has_lesions]
        validator = Validator(Model(card, runtime), held_out, diseased, folder / RUN_FOLDER / "predictions")
        closing_s = saving_estimate_s(network) + REPORT_S
        schedule = _schedule(settings, closing_s, plan, sampler)

        def check() -> float | None:
            dice = validator.check(_CHECK_SHARE * budget_s if budget_s else _STEPS_CHECK_S)
            if isinstance(schedule, TimedSchedule) and budget_s and validator.case_s:
                cases = min(len(held_out), max(1, _MAX_VALIDATION_SHARE * budget_s // validator.case_s))
                schedule.reserve_s = closing_s + cases * validator.case_s
            return dice

        log.info("Training on %s in %s.", settings.device, "bfloat16" if runtime.bfloat16 else "float32")
        history = fit(runtime, sampler, plan, schedule, check)
    save_model(folder, network, card.model_copy(update={"steps": history[-1].step}))
    deadline = settings.started_at + (1 + _OVERRUN_SHARE) * budget_s - REPORT_S if budget_s else math.inf
    return FinishedRun(history, validator.finish(deadline) if held_out else None)


def _schedule(settings: RunSettings, closing_s: float, plan: Plan, sampler: Sampler) -> Schedule:
    if settings.budget_s is None:
        return StepSchedule(settings.steps or (plan.epochs or 1) * sampler.epoch_steps())
    needed_s = time.monotonic() - settings.started_at + closing_s
    if needed_s >= settings.budget_s:
        raise InputError(
            f"Reading the data and saving the model take {clock_text(needed_s)}, which leaves nothing of the budget "
            f"({clock_text(settings.budget_s)}) to train in. Give a larger --budget."
        )
    return TimedSchedule(settings.started_at + settings.budget_s, closing_s)


def _cached_cases(audit: Audit, plan: Plan) -> list[CachedCase]:
    problems: list[str] = []
    cases = track(audit.side("train"), "Preprocessing")
    done = successes(lambda case: cache_case(case, audit.facts[case.name], audit.labels, plan), cases, problems)
    cached = [entry for _, entry in done]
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


def _card(audit: Audit, plan: Plan, seed: int) -> ModelCard:
    return ModelCard(
        format_version=FORMAT_VERSION,
        network=plan.network,
        plan=plan,
        labels=audit.labels,
        channels=tuple(audit.channels),
        layers=audit.cases[0].layers,
        thresholds=(0.5,) * len(audit.labels.classes),
        training_range=TrainingRange.of(audit.fingerprint.cases),
        seed=seed,
        steps=0,
        processes=1,
        versions={name: version(name) for name in _PACKAGES},
        training_hashes=tuple(sorted({facts.content_hash for facts in audit.fingerprint.cases})),
    )
