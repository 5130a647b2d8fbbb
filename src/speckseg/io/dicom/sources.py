"""The source files that a DICOM-SEG or an RTSTRUCT refers to."""

import re
from pathlib import Path

from pydicom import Dataset
from pydicom.uid import generate_uid

from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.io.dicom.files import instance_uid, open_file, storage_class
from speckseg.io.dicom.geometry import Frame
from speckseg.io.dicom.images import Source

SERIES_DESCRIPTION = "speckseg, for research only"
PATIENT_AND_STUDY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
"""Fields that must be present, and may be empty."""

_MAX_LABEL_LENGTH = 64


def open_sources(mask: Image, destination: Path, kind: str) -> list[Dataset]:
    """The headers of the files that `mask` outlines, each once, in the order of its slices."""
    if not isinstance(mask.header, Source):
        raise InputError(
            f"{destination}: {kind} refers to its source, so the image must be DICOM. Use .nii.gz or .png."
        )
    files = dict.fromkeys(file for file, _ in mask.header.frames)
    if destination.exists() and any(map(destination.samefile, files)):
        raise InputError(
            f"{destination}: this is one of the input's slices, which is never overwritten. Choose another name."
        )
    return _completed([open_file(file) for file in files])


def as_label(name: str) -> str:
    return re.sub(r"[\\\x00-\x1f]", "_", name)[:_MAX_LABEL_LENGTH]


def _completed(sources: list[Dataset]) -> list[Dataset]:
    """Put back what anonymisers blank. A new UID follows from the slices, so it is the same in every run."""
    first = sources[0]
    seeds = [instance_uid(first), str(first.get("FrameOfReferenceUID")), str(first.get("ImagePositionPatient"))]
    is_placed = Frame(first, 0).position is not None
    for index, source in enumerate(sources):
        source.pop("PixelData", None)
        source.decode()  # To text, since what refers to it has a character set of its own.
        source.SOPClassUID = storage_class(source)
        source.SOPInstanceUID = instance_uid(source) or generate_uid(entropy_srcs=[*seeds, str(index)])
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"):
            setattr(source, keyword, source.get(keyword) or generate_uid(entropy_srcs=[*seeds, keyword]))
        if not is_placed:
            del source.FrameOfReferenceUID
        for keyword in PATIENT_AND_STUDY:
            source.setdefault(keyword, None)
    return sources
