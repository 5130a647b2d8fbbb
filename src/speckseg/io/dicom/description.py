"""What a series is, from one of its files and without its pixels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from speckseg.io.acquisition import Acquisition, is_agent, plane_of, positive
from speckseg.io.dicom.files import is_mosaic, open_file
from speckseg.io.dicom.geometry import Frame, frames_of, is_film
from speckseg.io.dicom.headers import Header
from speckseg.io.dicom.volumes import b_value, by_place
from speckseg.io.failures import naming_file

_TIMING = "MRTimingAndRelatedParametersSequence"
_SHORTEST_IDENTIFIER = 3


@dataclass(frozen=True)
class Description:
    acquisition: Acquisition
    channels: int
    is_flat: bool
    """Whether it has one slice."""


def describe(headers: Sequence[Header]) -> Description:
    """Of the files of one series, which is described by its first echo and its highest b-value."""
    first = min(headers, key=lambda header: (header.echo_numbers, header.echo_time_ms, -(header.b_value or 0)))
    with naming_file(first.path):
        file = open_file(first.path)
        frames = frames_of(file)
        if first.kind == "slice":
            slices = len(np.unique(np.round([header.position for header in headers], 2), axis=0))
        else:
            slices = len(frames) if is_film(frames) else len(by_place(frames))
        volumes = round(len(headers) * len(frames) / slices)
        channels = volumes * int(file.get("SamplesPerPixel") or 1)
        return Description(_acquisition(frames), channels, is_flat=slices == 1 and not is_mosaic(file))


def _acquisition(frames: Sequence[Frame]) -> Acquisition:
    frame, file = frames[0], frames[0].file
    inversions = frame.value("MRModifierSequence", "InversionTimes") or file.get("InversionTime")
    b_values = [found for found in map(b_value, frames) if found is not None]
    return Acquisition(
        description=_without_patient(file, "SeriesDescription"),
        protocol_name=_without_patient(file, "ProtocolName"),
        modality=str(file.get("Modality") or "OT"),
        number=int(file.get("SeriesNumber") or 0),
        image_type=frame.image_type,
        scanning_sequence=str(file.get("ScanningSequence") or file.get("EchoPulseSequence") or ""),
        repetition_ms=positive(frame.value(_TIMING, "RepetitionTime")),
        echo_ms=positive(frame.echo_time_ms),
        inversion_ms=positive(np.ravel(inversions)[0]),
        flip_degrees=positive(frame.value(_TIMING, "FlipAngle")),
        b_value=max(b_values, default=None),
        names_contrast_agent=is_agent(file.get("ContrastBolusAgent")) or bool(file.get("ContrastBolusAgentSequence")),
        thickness_mm=positive(frame.value("PixelMeasuresSequence", "SliceThickness")),
        plane=plane_of(frame.value("PlaneOrientationSequence", "ImageOrientationPatient")),
    )


def _without_patient(file: Dataset, keyword: str) -> str:
    """Descriptions appear in messages, and staff sometimes type the patient's name into them."""
    text = re.sub(r"[\x00-\x1f]", " ", str(file.get(keyword) or ""))
    identifiers = [str(file.get(name) or "") for name in ("PatientID", "AccessionNumber", "PatientBirthDate")]
    for identifier in (*identifiers, *re.split(r"[\^=, ]", str(file.get("PatientName") or ""))):
        if len(identifier) >= _SHORTEST_IDENTIFIER:
            text = re.sub(rf"(?<![a-z]){re.escape(identifier)}(?![a-z])", "...", text, flags=re.IGNORECASE)
    return text
