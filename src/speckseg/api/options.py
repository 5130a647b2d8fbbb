"""Arguments that several verbs share."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from speckseg.config.overrides import read_overrides
from speckseg.core.errors import InputError

type PathLike = str | os.PathLike[str]
type Config = PathLike | Mapping[str, Any] | None

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_SPAN = r"(\d+(?:\.\d*)?|\.\d+) *(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?|rs?)?|d(?:ays?)?) *"


def budget_seconds(budget: str | float | None) -> float | None:
    """A number is seconds. Text needs a unit, since '10' could as well mean minutes."""
    if budget is None:
        return None
    seconds = _seconds_in(budget.strip().lower()) if isinstance(budget, str) else budget
    if not 0 < seconds < float("inf"):
        raise InputError(f"The budget '{budget}' is no span of time. Write it as 90s, 10m or 1h30m.")
    return float(seconds)


def _seconds_in(text: str) -> float:
    """0 if the text is no span of time."""
    if not re.fullmatch(f"(?:{_SPAN})+", text):
        return 0
    return sum(float(amount) * _SECONDS[unit[0]] for amount, unit in re.findall(_SPAN, text))


def run_length(budget: str | float | None, steps: int | None) -> tuple[float | None, int | None]:
    """The budget in seconds and the steps, of which one at most is given."""
    if budget is not None and steps is not None:
        raise InputError("--budget and --steps both say how long to train. Give one.")
    if steps is not None and steps < 1:
        raise InputError("--steps must be 1 or more.")
    return budget_seconds(budget), steps


def plan_overrides(config: Config, **given: str | bool | None) -> dict[str, Any]:
    """Options win over the config file."""
    from_file = read_overrides(config if config is None or isinstance(config, Mapping) else Path(config))
    return from_file | read_overrides({name: value for name, value in given.items() if value is not None})


def as_list(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())
