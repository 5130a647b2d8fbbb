"""From a training's options to its plan and budget."""

from collections.abc import Set
from pathlib import Path
from typing import Any

from speckseg.config.plan import Plan
from speckseg.core.errors import InputError
from speckseg.core.progress import log
from speckseg.data.audit.dataset import Audit
from speckseg.data.audit.fingerprint import Fingerprint
from speckseg.model.card import ModelCard, read_card
from speckseg.model.runtimes.devices import cpu_minutes
from speckseg.model.training_range import suits_window
from speckseg.networks.registry import network_spec
from speckseg.planning.planner import default_budget_s, make_plan
from speckseg.planning.rules.intensities import Window, channel_window
from speckseg.training.job.record import JobOptions

_NOMINAL_STEPS_A_MINUTE = 200
_FINE_TUNING_RATE_SHARE = 0.3
_SETTLED_STEPS = 1000
_RATES = frozenset({"learning_rate", "encoder_learning_rate"})
_BOUND_TO_WEIGHTS = ("network", "encoder", "view", "slab_offsets")
_INHERITED = (
    *_BOUND_TO_WEIGHTS,
    *(
        "pretrained",
        "network_options",
        "slice_axis",
        "spacing",
        "spacing_tolerance",
        "patch",
        "normalisation",
    ),
)


def plan_and_budget(audit: Audit, options: JobOptions, models: int, device: str) -> tuple[Plan, float | None]:
    each_s = options.budget_s / models if options.budget_s else default_budget_s(audit.fingerprint)
    minutes = options.steps / _NOMINAL_STEPS_A_MINUTE if options.steps else cpu_minutes(each_s, device)
    inherited = _inherited(audit, options)
    settings = inherited | options.settings
    if options.encoder_weights:  # The file is of one encoder, so the budget must not choose another.
        settings.setdefault("encoder", network_spec(settings.get("network", "speck")).encoder)
    plan = make_plan(audit.fingerprint, settings, minutes)
    if options.start_from:
        is_settled = read_card(Path(options.start_from)).steps >= _SETTLED_STEPS
        plan = _for_fine_tuning(plan, inherited.keys(), options.settings.keys(), is_settled)
    if options.budget_s or options.steps:
        return plan, options.budget_s
    if plan.training.epochs:
        log.info("No --budget was given: training for the plan's %d epochs.", plan.training.epochs)
        return plan, None
    log.info("No --budget was given: taking %.0f minutes, for the size of this data set.", models * each_s / 60)
    return plan, models * each_s


def _for_fine_tuning(plan: Plan, inherited: Set[str], given: Set[str], is_settled: bool) -> Plan:
    """A model that has trained only briefly has little to forget, and keeps the usual rates."""
    values = plan.model_dump()
    lowered = {name: _FINE_TUNING_RATE_SHARE * values[name] for name in _RATES - given if is_settled}
    reasons = dict.fromkeys([*(inherited - given), *lowered], "To suit the model it starts from.")
    return plan.with_settings(**lowered, reasons=plan.reasons | reasons)


def _inherited(audit: Audit, options: JobOptions) -> dict[str, Any]:
    if not options.start_from:
        return {}
    name = Path(options.start_from)
    card = read_card(name)
    plan = card.plan
    if card.members > 1:
        raise InputError(f"{name}: it is an ensemble. Start from one of its models, such as {name / 'run/fold-0'}.")
    if plan.network.is_custom and "network" not in options.settings:
        raise InputError(f"{name}: it is of a custom network, which only --network imports. Name that.")
    _require_same_input(name, card, audit)
    values = plan.model_dump()
    inherited = {key: values[key] for key in _INHERITED}
    for key in _BOUND_TO_WEIGHTS:
        if options.settings.get(key, inherited[key]) != inherited[key]:
            raise InputError(f"{name}: its weights need {key} = {inherited[key]!r}. Leave that setting out.")
    inherited |= _inherited_windows(card, audit.fingerprint)
    if not plan.preprocessing.crop:  # Otherwise the new cases must show that cropping spares their lesions.
        inherited["crop"] = False
    return inherited


def _inherited_windows(card: ModelCard, data: Fingerprint) -> dict[str, tuple[Window, ...]]:
    """A window stays while the new values are on its scale, even if the new cases are too few to prove one."""
    kept = [
        window if suits_window(data.intensities[channel], channel, card.plan, card.training_range) else ()
        for channel, window in enumerate(card.plan.preprocessing.windows)
    ]
    if not any(kept):
        return {}
    return {"windows": tuple(window or channel_window(data, channel)[0] for channel, window in enumerate(kept))}


def _require_same_input(folder: Path, card: ModelCard, audit: Audit) -> None:
    taken = card.plan.preprocessing
    data = audit.fingerprint
    same_names = [name.casefold() for name in card.channels] == [name.casefold() for name in audit.channels]
    if (taken.image_dims, taken.channels) != (data.dims, data.channels) or (len(card.channels) > 1 and not same_names):
        raise InputError(
            f"{folder}: it takes {taken.image_dims}D images of {taken.channels} channel(s) "
            f"({', '.join(card.channels)}). These are {data.dims}D with {data.channels} "
            f"({', '.join(audit.channels)}). Pick those with --channel."
        )
