"""From a fingerprint to a plan."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from speckseg.config.plan import Plan
from speckseg.core.errors import InputError, validation_text
from speckseg.data.audit.fingerprint import Fingerprint
from speckseg.planning.draft import Draft
from speckseg.planning.presets.recipes import recipe_name, recipe_values
from speckseg.planning.rules.augmentation import plan_augmentation
from speckseg.planning.rules.close_up import plan_close_up
from speckseg.planning.rules.detection import plan_detection
from speckseg.planning.rules.network import plan_network
from speckseg.planning.rules.preprocessing import plan_preprocessing
from speckseg.planning.rules.training import plan_training

_RULES = (plan_preprocessing, plan_network, plan_close_up, plan_training, plan_augmentation, plan_detection)


def default_budget_s(fingerprint: Fingerprint) -> float:
    voxels = sum(math.prod(case.grid.shape) for case in fingerprint.cases)
    if voxels < 5e7:
        return 5 * 60.0
    return 15 * 60.0 if voxels < 2e9 else 60 * 60.0


def make_plan(fingerprint: Fingerprint, overrides: Mapping[str, Any], cpu_minutes: float) -> Plan:
    """Choose every value, each with its reason.

    Args:
        fingerprint: The measurements of the training cases.
        overrides: The values that the user has set, by their flat keys. Later choices follow from them.
        cpu_minutes: The budget, in minutes of two CPU cores.

    Raises:
        InputError: If the overrides do not suit the data or each other.
    """
    draft = Draft(fingerprint, overrides, cpu_minutes)
    network = draft.choose("network", "speck", "The default network.")
    recipe = recipe_name(draft.choose("recipe", "auto", "The rules below."), network)
    draft.values["recipe"] = recipe
    draft.recipe_values = recipe_values(recipe, fingerprint.dims)
    for rule in _RULES:
        rule(draft)
    try:
        return Plan.model_validate(draft.values | {"channels": fingerprint.channels, "reasons": draft.reasons})
    except ValidationError as error:
        raise InputError(f"The settings do not fit together: {validation_text(error)}.") from None
