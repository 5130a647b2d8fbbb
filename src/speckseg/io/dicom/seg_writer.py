"""Write a class map as a DICOM-SEG that refers to its source slices."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import LPS_TO_RAS
from speckseg.core.image import Image
from speckseg.core.storage import atomic
from speckseg.io.dicom.files import is_mosaic
from speckseg.io.dicom.geometry import Frame, frames_of
from speckseg.io.dicom.images import Source
from speckseg.io.dicom.sources import SERIES_DESCRIPTION, as_label, open_sources

_SERIES_NUMBER = 900
_TISSUE = Code("85756007", "SCT", "Tissue")  # A class's name does not tell what it is, so the code claims little.
_ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")


def write_segmentation(classes: Image, names: Sequence[str], path: Path) -> None:
    """`classes` holds 0 and the numbers of `names`, from 1, and has the header of the image that it outlines."""
    sources = open_sources(classes, path, "a DICOM-SEG")
    files, frame_numbers = zip(*cast(Source, classes.header).frames, strict=True)
    # A mosaic has fewer frames than slices, and an enhanced file of several volumes has more.
    has_own_frames = is_mosaic(sources[0]) or int(sources[0].get("NumberOfFrames") or 1) > len(files)
    first_frame = Frame(sources[0], 0)
    if first_frame.position is not None:
        for source in sources:
            _restate_geometry(source, first_frame)
    frames = classes.array[None] if classes.affine is None else classes.array.swapaxes(0, 2)
    if not has_own_frames:
        frames = frames[np.argsort(frame_numbers, kind="stable")]
    release = version("speckseg")
    algorithm = highdicom.AlgorithmIdentificationSequence("speckseg", _ARTIFICIAL_INTELLIGENCE, release)
    try:
        segmentation = highdicom.seg.Segmentation(
            source_images=sources,
            pixel_array=np.ascontiguousarray(frames),
            segmentation_type="BINARY",
            segment_descriptions=[
                highdicom.seg.SegmentDescription(number, label, _TISSUE, _TISSUE, "AUTOMATIC", algorithm)
                for number, label in enumerate(map(as_label, names), 1)
            ],
            series_instance_uid=generate_uid(),
            series_number=_SERIES_NUMBER,
            sop_instance_uid=generate_uid(),
            instance_number=1,
            manufacturer="speckseg",
            manufacturer_model_name="speckseg",
            software_versions=release,
            device_serial_number="0",
            series_description=SERIES_DESCRIPTION,
            specific_character_set="ISO_IR 192",
            omit_empty_frames=False,  # Every reader then sees the whole grid.
            **(_explicit_geometry(classes) if has_own_frames else {}),
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:  # Its message may quote the patient's data.
        raise InputError(
            f"{files[0]}: its header lacks what a DICOM-SEG must refer to ({type(error).__name__}). Use --format nifti."
        ) from None
    with atomic(path) as partial:
        segmentation.save_as(partial, enforce_file_format=True)


def _restate_geometry(source: Dataset, first: Frame) -> None:
    """Put it where highdicom looks. Philips keeps pixel measures in each frame, and SPECT its place in the detector."""
    cosines = _cosines(first.steps)
    thickness_mm = first.value("PixelMeasuresSequence", "SliceThickness") or first.stated_step_mm
    source.SliceThickness = thickness_mm
    # Slices may differ in the last digit, which highdicom takes for another orientation.
    source.ImageOrientationPatient = first.file.get("ImageOrientationPatient") or cosines
    if "NumberOfFrames" not in source:
        return
    positions = np.array([frame.position for frame in frames_of(source)]).tolist()
    shared = Dataset()
    shared.PlaneOrientationSequence = highdicom.PlaneOrientationSequence("PATIENT", cosines)
    pixel_spacing = np.linalg.norm(first.steps, axis=0)[::-1].tolist()
    shared.PixelMeasuresSequence = highdicom.PixelMeasuresSequence(pixel_spacing, float(thickness_mm))
    source.SharedFunctionalGroupsSequence = [shared]
    source.PerFrameFunctionalGroupsSequence = [Dataset() for _ in positions]
    for groups, position in zip(source.PerFrameFunctionalGroupsSequence, positions, strict=True):
        groups.PlanePositionSequence = highdicom.PlanePositionSequence("PATIENT", position)


def _explicit_geometry(volume: Image) -> dict[str, Any]:
    """For slices that are not the source's frames, as a mosaic's are not."""
    assert volume.affine is not None
    lps = (LPS_TO_RAS @ volume.affine)[:3]
    width_mm, height_mm, step_mm = np.linalg.norm(lps[:, :3], axis=0).tolist()
    positions = [(lps @ [0, 0, number, 1]).tolist() for number in range(volume.array.shape[2])]
    return {
        "plane_positions": [highdicom.PlanePositionSequence("PATIENT", position) for position in positions],
        "plane_orientation": highdicom.PlaneOrientationSequence("PATIENT", _cosines(lps[:, :2])),
        "pixel_measures": highdicom.PixelMeasuresSequence([height_mm, width_mm], step_mm, step_mm),
    }


def _cosines(steps: Array) -> list[float]:
    return [float(cosine) for cosine in (steps / np.linalg.norm(steps, axis=0)).T.ravel()]
