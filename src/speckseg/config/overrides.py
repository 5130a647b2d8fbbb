"""The plan values that a user fixes."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from speckseg.config.network import is_custom_network
from speckseg.config.plan import FIELDS, SETTINGS
from speckseg.core.errors import InputError, unknown_name

_CHOICES = (
    *("view", "normalisation", "surround", "network", "recipe"),
    *("loss", "dice_over", "optimiser", "schedule", "sampling", "interpolation"),
)


def read_overrides(config: Path | Mapping[str, Any] | None) -> dict[str, Any]:
    """The plan values that a user fixes, from a TOML file or a mapping, checked."""
    source = f"{config}: " if isinstance(config, Path) else ""
    try:
        given = tomllib.loads(config.read_text(encoding="utf-8-sig")) if isinstance(config, Path) else config or {}
        return dict(_checked(name, value) for name, value in with_plain_keys(given).items())
    except (InputError, OSError, ValueError) as error:
        raise InputError(f"{source}{error}") from None


def with_plain_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """Keys as people type them, in any case and with hyphens, in the one form that the code knows."""
    return {name.lower().replace("-", "_"): value for name, value in table.items()}


def _checked(name: str, value: object) -> tuple[str, Any]:
    if name not in SETTINGS:
        raise unknown_name("setting", name, SETTINGS)
    if name in _CHOICES and isinstance(value, str) and not is_custom_network(value):
        value = value.lower()
    if (
        name in ("patch", "close_up_patch", "spacing", "spacing_tolerance")
        and isinstance(value, list | tuple)
        and len(value) == 2
    ):
        value = (1, *value)
    try:
        return name, TypeAdapter(FIELDS[name].rebuild_annotation()).validate_python(value)
    except ValidationError as error:
        raise InputError(f"{name} = {value!r} is not valid: {error.errors()[0]['msg']}.") from None
