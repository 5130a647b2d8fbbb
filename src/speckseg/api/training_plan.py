"""From a training's options to its plan and budget."""

from pathlib import Path
from typing import Any

from speckseg.api.training_call import Request
from speckseg.catalogue import is_own_network, network_entry
from speckseg.errors import InputError
from speckseg.inference.card import read_card
from speckseg.inference.devices import cpu_minutes
from speckseg.planning.audit import Audit
from speckseg.planning.fingerprint import looks_like_ct
from speckseg.planning.plan import Plan
from speckseg.planning.planner import default_budget_s, make_plan
from speckseg.progress import log

_NOMINAL_STEPS_A_MINUTE = 200
_FINE_TUNING_RATE_SHARE = 0.3
_BOUND_TO_WEIGHTS = ("network", "encoder", "view", "slab_offsets")
_INHERITED = (
    *_BOUND_TO_WEIGHTS,
    *("pretrained", "network_options", "slice_axis", "spacing", "patch", "windows", "normalisation"),
)


def plan_and_budget(audit: Audit, request: Request, models: int, device: str) -> tuple[Plan, float | None]:
    each_s = request.budget_s / models if request.budget_s else default_budget_s(audit.fingerprint)
    effort_minutes = request.steps / _NOMINAL_STEPS_A_MINUTE if request.steps else cpu_minutes(each_s, device)
    inherited = _inherited(audit, request)
    settings = inherited | request.settings
    if request.encoder_weights:  # The file is of one encoder, so the budget must not choose another.
        settings.setdefault("encoder", network_entry(settings.get("network", "speck")).encoder)
    plan = make_plan(audit.fingerprint, settings, effort_minutes)
    if request.start_from:
        rates = {"learning_rate", "encoder_learning_rate"} - request.settings.keys()
        reasons = dict.fromkeys(
            (inherited.keys() - request.settings.keys()) | rates, "To suit the model it starts from."
        )
        lowered = {name: _FINE_TUNING_RATE_SHARE * getattr(plan, name) for name in rates}
        plan = plan.model_copy(update=lowered | {"reasons": plan.reasons | reasons})
    if request.budget_s or request.steps:
        return plan, request.budget_s
    if plan.epochs:
        log.info("No --budget was given: training for the plan's %d epochs.", plan.epochs)
        return plan, None
    log.info("No --budget was given: taking %.0f minutes, for the size of this data set.", models * each_s / 60)
    return plan, models * each_s


def _inherited(audit: Audit, request: Request) -> dict[str, Any]:
    if not request.start_from:
        return {}
    name = Path(request.start_from)
    card, data = read_card(name), audit.fingerprint
    plan = card.plan
    if card.members > 1:
        raise InputError(f"{name}: it is an ensemble. Start from one of its models, such as {name / 'run/fold-0'}.")
    if is_own_network(plan.network) and "network" not in request.settings:
        raise InputError(f"{name}: it is of a user's own network, which only --network imports. Name that.")
    if (plan.image_dims, plan.channels) != (data.dims, data.channels) or (
        len(card.channels) > 1 and [n.casefold() for n in card.channels] != [n.casefold() for n in audit.channels]
    ):
        raise InputError(
            f"{name}: it takes {plan.image_dims}D images of {plan.channels} channel(s) ({', '.join(card.channels)}). "
            f"These are {data.dims}D with {data.channels} ({', '.join(audit.channels)}). Pick those with --channel."
        )
    inherited = {key: getattr(plan, key) for key in _INHERITED}
    for key in _BOUND_TO_WEIGHTS:
        if request.settings.get(key, inherited[key]) != inherited[key]:
            raise InputError(f"{name}: its weights need {key} = {inherited[key]!r}. Leave that setting out.")
    if list(map(bool, plan.windows)) != list(map(looks_like_ct, data.intensities)):
        del inherited["windows"]  # A CT window would flatten an MR image.
    if not plan.crop:  # Otherwise the new cases must show that cropping spares their lesions.
        inherited["crop"] = False
    return inherited
