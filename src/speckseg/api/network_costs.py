"""network_costs: the size and arithmetic of each network, as in CFANet's table 5."""

import json
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from speckseg.api.options import as_list
from speckseg.core.errors import InputError
from speckseg.networks.registry import NETWORKS, network_spec

_TABLE_5_SIDE_PX = 512
_TABLE_5 = {
    "unet": (17, 159.95),
    "unet++": (9, 137.96),
    "attention-unet": (35, 265.73),
    "resunet": (52, 82.99),
    "smaat-unet": (4, 78.05),
    "transunet-light": (66, 85.64),
    "cfanet": (30, 59.24),
}


def network_costs(
    names: str | Sequence[str] | None = None, *, size: int = _TABLE_5_SIDE_PX, channels: int = 3, classes: int = 1
) -> dict[str, Any]:
    """Count each network's parameters, and its multiply-adds on one square image.

    Args:
        names: Built-in networks, or custom ones as module:callable. By default, all that are built in.
        size: The image's side in pixels.
        channels: The input's channels.
        classes: The output's classes.

    Returns:
        `size`, `channels` and `classes`, and under "networks" each one's counts, with the published ones if any.

    Raises:
        InputError: If a network is unknown or cannot be built, or a number is out of range.
    """
    if not (1 <= size <= 4096 and 1 <= channels <= 1024 and 1 <= classes <= 1024):
        raise InputError("--size runs from 1 to 4096, and --channels and --classes from 1 to 1024.")
    entries = {name: network_spec(name) for name in as_list(names) or NETWORKS}
    rows = []
    for name, entry in entries.items():
        parameters, multiply_adds = _cost(name, channels, classes, size)
        published = None
        if size == _TABLE_5_SIDE_PX and name in _TABLE_5:
            millions, billions = _TABLE_5[name]
            published = {"parameters": millions * 10**6, "multiply_adds": round(billions * 10**9)}
        counts = {"parameters": parameters, "multiply_adds": multiply_adds, "published": published}
        rows.append({"name": name, "encoder": entry.encoder} | counts)
    return {"size": size, "channels": channels, "classes": classes, "networks": rows}


def _cost(name: str, channels: int, classes: int, side_px: int) -> tuple[int, int]:
    """Loading torch takes seconds, so the counts for the usual input are stored. A test counts them again."""
    stored = json.loads((files("speckseg.networks") / "usual_costs.json").read_text())
    if stored["input"] == {"channels": channels, "classes": classes, "side_px": side_px} and name in stored["costs"]:
        parameters, multiply_adds = stored["costs"][name]
        return parameters, multiply_adds
    from speckseg.networks.cost import network_cost

    return network_cost(name, channels, classes, side_px)
