"""Open one DICOM file, and tell what kind it is."""

from pathlib import Path

import pydicom
from pydicom import Dataset, uid

_DEFERRED_BYTES = 4096
_SEGMENTATIONS = (uid.SegmentationStorage, "1.2.840.10008.5.1.4.1.1.66.7")  # The second holds a label map.


def open_file(path: Path) -> Dataset:
    """Long values, such as the pixels, are read when they are asked for."""
    file = pydicom.dcmread(path, force=True, defer_size=_DEFERRED_BYTES)
    if not file.file_meta.get("TransferSyntaxUID"):  # Old files lack the preamble and its meta group.
        implicit = file.original_encoding[0] is not False
        file.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    return file


def storage_class(file: Dataset) -> uid.UID:
    """Anonymisers blank the data set's copy of this and of the instance's UID."""
    return uid.UID(file.get("SOPClassUID") or file.file_meta.get("MediaStorageSOPClassUID") or "")


def instance_uid(file: Dataset) -> str:
    return str(file.get("SOPInstanceUID") or file.file_meta.get("MediaStorageSOPInstanceUID") or "")


def is_segmentation(file: Dataset) -> bool:
    return storage_class(file) in _SEGMENTATIONS or file.get("Modality") == "SEG"


def is_mosaic(file: Dataset) -> bool:
    """Whether its one frame holds a volume's slices side by side, as Siemens stores fMRI and diffusion."""
    return "MOSAIC" in (file.get("ImageType") or ())


def is_cine(file: Dataset) -> bool:
    """Whether its frames follow each other in time and have no place, as an ultrasound loop's do."""
    if int(file.get("NumberOfFrames") or 1) == 1 or "PerFrameFunctionalGroupsSequence" in file:
        return False
    is_timed = any(file.get(keyword) for keyword in ("FrameTime", "FrameTimeVector", "CineRate"))
    return is_timed or (file.get("Modality") == "US" and "SpacingBetweenSlices" not in file)


def is_structure_set(file: Dataset) -> bool:
    return storage_class(file) == uid.RTStructureSetStorage or file.get("Modality") == "RTSTRUCT"
