"""predictions.json, cases.csv and lesions.csv, which list what a prediction folder holds."""

import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from speckseg.core.errors import InputError
from speckseg.core.lesion import LesionMeasures
from speckseg.core.lesion_tables import (
    CASE_COLUMNS,
    CASES_FILE,
    DETAIL_COLUMNS,
    LESION_COLUMNS,
    LESIONS_FILE,
    LesionLoad,
    highest_confidence,
    large_enough,
    lesion_cells,
    lesion_loads,
)
from speckseg.core.storage import write_csv, write_json
from speckseg.data.cases import Alignment
from speckseg.data.labels.meaning import Labels
from speckseg.data.layouts.predictions import MANIFEST_FILE
from speckseg.tracking.video_tracks import Track

TABLE_FILES = (CASES_FILE, LESIONS_FILE)


class PredictedCase(BaseModel):
    case: str
    source: str
    """The first image, from the folder."""
    stamp: str = ""
    """A digest of the model, the options, and the size and times of each input file."""
    series_key: str = ""
    """A digest that tells a DICOM series from every other."""
    align: Alignment | None = None
    """How its files were brought onto one grid. `evaluate` does the same with its true mask."""
    trained_on: bool = False
    warnings: list[str] = []
    lesions: list[LesionMeasures] | None = None
    """None until the mask is written."""
    size_unit: str = ""
    """As in cases.csv. Earlier prediction folders lack it."""


class PredictedVideo(BaseModel):
    source: str
    stamp: str = ""
    lesions: int = 0
    frames: int | None = None
    """None until its folder is written."""
    warnings: list[str] = []
    length_s: float = 0
    tracks: list[Track] | None = None
    """The most confident first. Earlier prediction folders lack them."""


class Manifest(BaseModel):
    format_version: Literal[1] = 1
    labels: Labels
    masks: dict[str, PredictedCase] = {}
    """By file name."""
    videos: dict[str, PredictedVideo] = {}
    """By folder name."""
    min_size: float = 0
    """The tables count only lesions this large. The masks, and the lists here, hold all."""

    def write(self, folder: Path) -> None:
        write_json(folder / MANIFEST_FILE, self.model_dump())
        write_csv(folder / CASES_FILE, (*CASE_COLUMNS, "confidence", "trained_on"), self._case_rows())
        columns = ("case", *LESION_COLUMNS, "confidence", "trained_on", "lesion", *DETAIL_COLUMNS)
        write_csv(folder / LESIONS_FILE, columns, self._lesion_rows())

    def counted(self, entry: PredictedCase) -> list[LesionMeasures]:
        return large_enough(entry.lesions or (), self.min_size)

    def loads(self, entry: PredictedCase) -> list[LesionLoad]:
        """Empty for a case that is not finished."""
        if entry.lesions is None:
            return []
        labels = [each.name for each in self.labels.classes]
        return list(lesion_loads(entry.case, labels, entry.lesions, entry.size_unit, self.min_size))

    def _case_rows(self) -> Iterator[dict[str, object]]:
        for entry in self.masks.values():
            counted = self.counted(entry)
            for load in self.loads(entry):
                confidence = highest_confidence(counted, load.label)
                yield load.cells() | {"confidence": confidence, "trained_on": entry.trained_on}

    def _lesion_rows(self) -> Iterator[dict[str, object]]:
        for entry in self.masks.values():
            for number, lesion in enumerate(self.counted(entry), 1):
                yield lesion_cells(lesion) | {"case": entry.case, "lesion": number, "trained_on": entry.trained_on}


def read_manifest(folder: Path) -> Manifest | None:
    path = folder / MANIFEST_FILE
    try:
        return Manifest.model_validate(json.loads(path.read_bytes())) if path.is_file() else None
    except ValueError:
        raise InputError(
            f"{path}: damaged, or not of this speckseg's making. Use another folder, or remove it."
        ) from None


def adds_nothing_to(table: Path, whole: Path) -> bool:
    """Whether a table only repeats `whole`, or its first columns, as one that an earlier release wrote does."""
    try:
        rows, whole_rows = (list(csv.reader(io.StringIO(path.read_text("latin-1")))) for path in (table, whole))
    except csv.Error:
        return False
    return bool(rows) and rows == [row[: len(rows[0])] for row in whole_rows]
