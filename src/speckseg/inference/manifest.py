"""predictions.json and lesions.csv, which list what a prediction folder holds."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from speckseg.core.errors import InputError
from speckseg.core.lesion import LesionMeasures
from speckseg.core.storage import write_csv, write_json
from speckseg.data.labels.meaning import Labels
from speckseg.data.layouts.predictions import MANIFEST_FILE

LESIONS_FILE = "lesions.csv"
LESION_COLUMNS = (
    *("label", "centre_x", "centre_y", "centre_z"),
    *("voxels", "size", "longest_diameter", "unit", "confidence"),
)


class PredictedCase(BaseModel):
    case: str
    source: str
    """The first image, from the folder."""
    stamp: str = ""
    """A digest of the model, the options, and the size and times of each input file."""
    series_key: str = ""
    """A digest that tells a DICOM series from every other."""
    trained_on: bool = False
    warnings: list[str] = []
    lesions: list[LesionMeasures] | None = None
    """None until the mask is written."""


class PredictedVideo(BaseModel):
    source: str
    stamp: str = ""
    lesions: int = 0
    frames: int | None = None
    """None until its folder is written."""
    warnings: list[str] = []


class Manifest(BaseModel):
    format_version: Literal[1] = 1
    labels: Labels
    masks: dict[str, PredictedCase] = {}
    """By file name."""
    videos: dict[str, PredictedVideo] = {}
    """By folder name."""

    def write(self, folder: Path) -> None:
        write_json(folder / MANIFEST_FILE, self.model_dump())
        write_csv(folder / LESIONS_FILE, ("case", *LESION_COLUMNS, "trained_on"), self._lesion_rows())

    def _lesion_rows(self) -> Iterator[dict[str, object]]:
        for entry in self.masks.values():
            for lesion in entry.lesions or ():
                yield lesion_cells(lesion) | {"case": entry.case, "trained_on": entry.trained_on}


def read_manifest(folder: Path) -> Manifest | None:
    path = folder / MANIFEST_FILE
    try:
        return Manifest.model_validate(json.loads(path.read_bytes())) if path.is_file() else None
    except ValueError:
        raise InputError(
            f"{path}: damaged, or not of this speckseg's making. Use another folder, or remove it."
        ) from None


def lesion_cells(lesion: LesionMeasures) -> dict[str, object]:
    return vars(lesion) | dict(zip(LESION_COLUMNS[1:4], lesion.centre, strict=True))
