"""Write a class map as an RTSTRUCT that refers to its source slices."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import LPS_TO_RAS
from speckseg.core.image import Image
from speckseg.core.storage import atomic
from speckseg.io.dicom.images import Source
from speckseg.io.dicom.sources import PATIENT_AND_STUDY, SERIES_DESCRIPTION, as_label, open_sources
from speckseg.io.tracing import traced_polygons

_SERIES_NUMBER = 901
_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"
_COLOURS = ([255, 64, 64], [31, 143, 255], [255, 225, 77], [92, 242, 92], [255, 77, 240])


def write_structure_set(classes: Image, names: Sequence[str], path: Path) -> None:
    """`classes` holds 0 and the numbers of `names`, from 1, and has the header of the image that it outlines."""
    sources = open_sources(classes, path, "an RTSTRUCT")
    first = sources[0]
    if "FrameOfReferenceUID" not in first:
        raise InputError(
            f"{first.filename}: it has no place in the patient, which contours need. Use --format dicom-seg."
        )
    frames = cast(Source, classes.header).frames
    by_file = dict(zip(dict.fromkeys(file for file, _ in frames), sources, strict=True))
    slices = [_reference(by_file[file], index) for file, index in frames]
    file = _header(first, [_reference(source) for source in sources])
    for number, name in enumerate(names, 1):
        file.StructureSetROISequence.append(
            _item(
                ROINumber=number,
                ReferencedFrameOfReferenceUID=first.FrameOfReferenceUID,
                ROIName=as_label(name),
                ROIGenerationAlgorithm="AUTOMATIC",
            )
        )
        drawn = _item(ReferencedROINumber=number, ROIDisplayColor=_COLOURS[(number - 1) % len(_COLOURS)])
        if contours := list(_contours(classes, number, slices)):
            drawn.ContourSequence = contours
        file.ROIContourSequence.append(drawn)
        file.RTROIObservationsSequence.append(
            _item(ObservationNumber=number, ReferencedROINumber=number, RTROIInterpretedType="", ROIInterpreter="")
        )
    with atomic(path) as partial:
        file.save_as(partial, enforce_file_format=True)


def _header(source: Dataset, images: list[Dataset]) -> Dataset:
    series = _item(SeriesInstanceUID=source.SeriesInstanceUID, ContourImageSequence=images)
    study = _item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=source.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    space = _item(FrameOfReferenceUID=source.FrameOfReferenceUID, RTReferencedStudySequence=[study])
    now = datetime.now().astimezone()
    file = _item(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=uid.generate_uid(),
        InstanceNumber=1,
        Modality="RTSTRUCT",
        SeriesInstanceUID=uid.generate_uid(),
        SeriesNumber=_SERIES_NUMBER,
        SeriesDescription=SERIES_DESCRIPTION,
        Manufacturer="speckseg",
        SoftwareVersions=version("speckseg"),
        OperatorsName="",
        ReferringPhysicianName="",
        PositionReferenceIndicator="",
        StructureSetLabel="speckseg",
        StructureSetDate=f"{now:%Y%m%d}",
        StructureSetTime=f"{now:%H%M%S}",
        ApprovalStatus="UNAPPROVED",
        ReferencedFrameOfReferenceSequence=[space],
        StructureSetROISequence=[],
        ROIContourSequence=[],
        RTROIObservationsSequence=[],
    )
    for keyword in (*PATIENT_AND_STUDY, "StudyInstanceUID", "FrameOfReferenceUID"):
        file.add(source[keyword])
    file.file_meta = FileMetaDataset()
    file.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian  # The explicit form limits a contour to 64 kB.
    return file


def _contours(classes: Image, number: int, slices: Sequence[Dataset]) -> Iterator[Dataset]:
    if classes.affine is None:
        planes, affine = classes.array[None], cast(Array, classes.plane_affine)
    else:
        planes, affine = classes.array.T, classes.affine[:, [2, 1, 0, 3]]
    to_lps = (LPS_TO_RAS @ affine)[:3]
    for index, plane in enumerate(planes):
        if not (inside := plane == number).any():
            continue
        for corners in traced_polygons(inside):
            points = corners @ to_lps[:, 1:3].T + to_lps @ [index, 0, 0, 1]
            yield _item(
                ContourImageSequence=[slices[index]],
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(points),
                ContourData=np.round(points, 5).ravel().tolist(),
            )


def _reference(source: Dataset, frame_index: int | None = None) -> Dataset:
    reference = _item(ReferencedSOPClassUID=source.SOPClassUID, ReferencedSOPInstanceUID=source.SOPInstanceUID)
    if frame_index is not None and "NumberOfFrames" in source:
        reference.ReferencedFrameNumber = frame_index + 1
    return reference


def _item(**values: Any) -> Dataset:
    item = Dataset()
    for keyword, value in values.items():
        setattr(item, keyword, value)
    return item
