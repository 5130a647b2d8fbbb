"""Bring the content of an earlier format's model.json up to today's. The file itself is never rewritten."""

import csv
import itertools
from pathlib import Path
from typing import Any

from speckseg.data.cases import ONLY_CHANNEL
from speckseg.data.series.protocol import Protocol
from speckseg.io.acquisition import Acquisition
from speckseg.io.files import stem
from speckseg.model.folder import RUN_FOLDER, SPLIT_FILE

_ROWS_READ = 1000


def migrate(content: dict[str, Any], folder: Path) -> None:
    """Whatever a format merely added has a default in the card or the plan, and needs no step here."""
    if content["format_version"] < 3:
        content["operating_points"] = [{"threshold": threshold} for threshold in content["thresholds"]]
    # Format 4 dropped findings beside a likelier one, and counted its false alarms without them.
    for point in itertools.chain(content["operating_points"], *content.get("curves", ())):
        if point.pop("max_lag", 1) < 1:
            point["false_alarms_per_case"] = None
    if "protocols" not in content and content["channels"] == [ONLY_CHANNEL]:
        names = _training_file_names(folder)
        content["protocols"] = [Protocol.of(ONLY_CHANNEL, [Acquisition(name) for name in names])]


def _training_file_names(folder: Path) -> list[str]:
    """They may say FLAIR, where the card itself says nothing. The record of the run may have been removed."""
    try:
        with (folder / RUN_FOLDER / SPLIT_FILE).open(encoding="utf-8-sig", errors="replace", newline="") as file:
            rows = itertools.islice(csv.DictReader(file), _ROWS_READ)
            return [stem(Path(row.get(ONLY_CHANNEL) or "")) for row in rows if row.get("split") == "train"]
    except OSError, csv.Error:
        return []
