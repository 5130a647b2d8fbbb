"""The little of a DICOM header that sorting files into series needs. None of it is ever stored or shown."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from pydicom import Dataset

from speckseg.io.dicom.files import (
    instance_uid,
    is_cine,
    is_mosaic,
    is_segmentation,
    is_structure_set,
    open_file,
    storage_class,
)
from speckseg.io.dicom.geometry import Frame
from speckseg.io.dicom.volumes import b_value

_MAX_OPENED = 5000
_REFERENCE_SEQUENCES = ("ReferencedSeriesSequence", "ReferencedFrameOfReferenceSequence")


@dataclass(frozen=True)
class Header:
    path: Path
    kind: Literal["slice", "image", "aside", "mask", "other", "damaged"]
    """A slice has a place, and may have siblings. An aside is a scout or a screenshot."""
    patient: str = ""
    study: str = ""
    series: str = ""
    instance: str = ""
    title: str = ""
    """The modality and the series number, such as CT-3."""
    stack: tuple[object, ...] = ()
    """What the slices of one stack share, but for their orientation."""
    echo_numbers: tuple[float, ...] = ()
    echo_time_ms: tuple[float, ...] = ()
    image_type: str = ""
    """It tells magnitude from phase, and water from fat."""
    b_value: float | None = None
    acquired: str = ""
    instance_number: str = ""
    extent: tuple[object, ...] = ()
    """For a mosaic or an enhanced file: what the other volumes of its series share with it."""
    is_cine: bool = False
    size: tuple[int, ...] = ()
    orientation: tuple[float, ...] = ()
    position: tuple[float, ...] = ()
    references: frozenset[str] = frozenset()
    """The series and instances that a mask was drawn on."""


def read_header(path: Path, opened: dict[Path, Dataset] | None = None) -> Header:
    """`opened` collects the parsed files for a reader, since parsing takes longer than decoding."""
    try:
        file = open_file(path)
        if opened is not None and len(opened) < _MAX_OPENED:
            opened[path] = file
        return _header(path, file)
    except Exception:  # pydicom fails in many ways. Reading the file itself will name the cause.
        return Header(path, "damaged")


def _header(path: Path, file: Dataset) -> Header:
    if is_segmentation(file) or is_structure_set(file):
        return Header(path, "mask", references=_references(file))
    if "Rows" not in file or file.get("Modality") == "RTDOSE":
        claims_image = "Image Storage" in storage_class(file).name or not storage_class(file).is_valid
        return Header(path, "damaged" if claims_image else "other", study=str(file.get("StudyInstanceUID") or ""))
    series = str(file.get("SeriesInstanceUID") or "")
    number = file.get("SeriesNumber") or 0
    orientation = tuple(map(float, file.get("ImageOrientationPatient") or ()))
    position = tuple(map(float, file.get("ImagePositionPatient") or ()))
    single = int(file.get("NumberOfFrames") or 1) == 1
    is_placed = single and (len(orientation), len(position)) == (6, 3) and not is_mosaic(file)
    is_aside = "LOCALIZER" in (file.get("ImageType") or ()) or (
        single and not is_placed and "Secondary Capture" in storage_class(file).name
    )
    identity = series or (path.parent, number, file.get("FrameOfReferenceUID"), file.get("SeriesDescription"))
    return Header(
        path,
        "aside" if is_aside else "slice" if is_placed else "image",
        patient=str(file.get("PatientID") or file.get("PatientName") or ""),
        study=str(file.get("StudyInstanceUID") or ""),
        series=series,
        instance=instance_uid(file),
        title=f"{re.sub('[^A-Z]', '', str(file.get('Modality')))[:4]}-{abs(int(number))}",
        stack=(identity, file.Rows, file.Columns, str(file.get("EchoNumbers"))),
        echo_numbers=_numbers(file, "EchoNumbers"),
        echo_time_ms=_numbers(file, "EchoTime"),
        image_type=str(file.get("ImageType") or ""),
        acquired=f"{file.get('SeriesDate') or ''} {file.get('SeriesTime') or ''}",
        b_value=b_value(Frame(file, 0)) if is_placed else None,
        instance_number=str(file.get("InstanceNumber")),
        extent=_extent(file),
        is_cine=not single and is_cine(file),
        size=(file.Columns, file.Rows),
        orientation=orientation,
        position=position,
    )


def _extent(file: Dataset) -> tuple[object, ...]:
    if is_mosaic(file):
        return ("mosaic",)  # Motion correction moves each volume a little.
    if "PerFrameFunctionalGroupsSequence" not in file or (first := Frame(file, 0)).position is None:
        return ()
    return file.get("NumberOfFrames"), *first.position.round(2).tolist(), *first.steps.round(2).ravel().tolist()


def _numbers(file: Dataset, keyword: str) -> tuple[float, ...]:
    return tuple(np.array(file.get(keyword) or (), float).ravel().tolist())


def _references(file: Dataset) -> frozenset[str]:
    elements = (element for name in _REFERENCE_SEQUENCES for item in file.get(name) or () for element in item.iterall())
    wanted = ("SeriesInstanceUID", "ReferencedSOPInstanceUID")
    return frozenset(str(element.value) for element in elements if element.keyword in wanted and element.value)
