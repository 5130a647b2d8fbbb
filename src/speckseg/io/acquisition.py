"""How a series was acquired, from its DICOM header or from the JSON file that dcm2niix writes beside a NIfTI file."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from speckseg.io.files import extension, stem

SIDE_FILE_ENDINGS = (".json", ".bval", ".bvec")

_MAX_SIDE_FILE_BYTES = 10_000_000
_NO_AGENT = ("", "no", "none", "n/a", "0")


@dataclass(frozen=True)
class Acquisition:
    """Its free text is for choosing a series, and is never stored."""

    description: str = ""
    protocol_name: str = ""
    modality: str = ""
    """Empty if there is no header, and the description is a file's or a channel's name."""
    number: int | None = None
    image_type: tuple[str, ...] = ()
    scanning_sequence: str = ""
    repetition_ms: float | None = None
    echo_ms: float | None = None
    inversion_ms: float | None = None
    flip_degrees: float | None = None
    b_value: float | None = None
    names_contrast_agent: bool = False
    thickness_mm: float | None = None
    plane: str = ""


def read_side_file(image: Path) -> Acquisition | None:
    """None unless a NIfTI file has a JSON file of its name that tells its modality or its timing."""
    path = image.with_name(f"{stem(image)}.json")
    if not extension(image).startswith(".nii") or not path.is_file() or path.stat().st_size > _MAX_SIDE_FILE_BYTES:
        return None
    try:
        return _from_bids(json.loads(path.read_bytes()), stem(image))
    except ValueError, TypeError, AttributeError, OSError, RecursionError:  # Another tool's file of that name.
        return None


def positive(value: Any, factor: float = 1) -> float | None:
    """Scanners write 0, or nothing, for what does not apply."""
    try:
        number = float(value) * factor
    except TypeError, ValueError:
        return None
    return number if 0 < number < math.inf else None


def is_agent(name: object) -> bool:
    return str(name or "").strip().casefold() not in _NO_AGENT


def plane_of(cosines: Sequence[float] | None) -> str:
    """From the directions of the rows and the columns."""
    if cosines is None or len(cosines) != 6:
        return ""
    normal = np.cross(*np.array(cosines, float).reshape(2, 3))
    return ("sagittal", "coronal", "axial")[np.abs(normal).argmax()]


def _from_bids(fields: dict[str, Any], file_name: str) -> Acquisition | None:
    modality = fields.get("Modality") or ("MR" if "EchoTime" in fields else None)
    if not modality:
        return None
    number = positive(fields.get("SeriesNumber"))
    return Acquisition(
        description=str(fields.get("SeriesDescription") or fields.get("ProtocolName") or file_name),
        protocol_name=str(fields.get("ProtocolName") or ""),
        modality=str(modality),
        number=int(number) if number else None,
        image_type=tuple(map(str, fields.get("ImageType") or ())),
        scanning_sequence=str(fields.get("ScanningSequence") or ""),
        repetition_ms=positive(fields.get("RepetitionTime"), 1000),
        echo_ms=positive(fields.get("EchoTime"), 1000),
        inversion_ms=positive(fields.get("InversionTime"), 1000),
        flip_degrees=positive(fields.get("FlipAngle")),
        names_contrast_agent=is_agent(fields.get("ContrastBolusAgent") or fields.get("ContrastBolusIngredient")),
        thickness_mm=positive(fields.get("SliceThickness")),
        plane=plane_of(fields.get("ImageOrientationPatientDICOM")),
    )
