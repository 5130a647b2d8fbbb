"""Bring the content of an earlier format's model.json up to today's. The file itself is never rewritten."""

import itertools
from typing import Any


def migrate(content: dict[str, Any]) -> None:
    """Whatever a format merely added has a default in the card or the plan, and needs no step here."""
    if content["format_version"] < 3:
        content["operating_points"] = [{"threshold": threshold} for threshold in content["thresholds"]]
    # Format 4 dropped findings beside a likelier one, and counted its false alarms without them.
    for point in itertools.chain(content["operating_points"], *content.get("curves", ())):
        if point.pop("max_lag", 1) < 1:
            point["false_alarms_per_case"] = None
