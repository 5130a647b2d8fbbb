"""DICOM-SEG and RTSTRUCT as named segments."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import LPS_TO_RAS, Grid
from speckseg.core.image import Image
from speckseg.io.contours import contour_voxels
from speckseg.io.dicom.files import is_segmentation, is_structure_set, open_file
from speckseg.io.dicom.geometry import Frame, frames_of
from speckseg.io.dicom.pixels import stored_values
from speckseg.io.limits import check_size
from speckseg.io.segments import Segment, Segmentation, joined, painted, plane_voxels


def read_segments(path: Path) -> Segmentation | None:
    """None for a file that is an image."""
    file = open_file(path)
    if is_segmentation(file):
        return _segmentation(path, file)
    return _structures(path, file) if is_structure_set(file) else None


def segmentation_image(path: Path, file: Dataset) -> Image:
    """The segments' numbers, on the grid that the stored frames span."""
    blank = _blank(frames_of(file))
    segments = _segmentation(path, file).segments
    numbers = painted(blank.grid, ((segment.number, segment.voxels(blank.grid)) for segment in segments), np.uint16)
    return blank.like(numbers)


def _segmentation(path: Path, file: Dataset) -> Segmentation:
    frames = frames_of(file)
    if not file.get("PixelData") or (
        not file.file_meta.TransferSyntaxUID.is_compressed
        and 8 * len(file.PixelData) < len(frames) * file.Rows * file.Columns * file.BitsAllocated
    ):
        raise ValueError("its pixels are cut short")
    is_label_map = file.SegmentationType == "LABELMAP"
    by_number = defaultdict(list)
    if not is_label_map:
        for frame in frames:
            by_number[int(frame.value("SegmentIdentificationSequence", "ReferencedSegmentNumber"))].append(frame)
    segments = (
        Segment(
            str(item.get("SegmentLabel") or ""),
            number,
            functools.partial(_voxels, frames if is_label_map else by_number[number], number),
        )
        for item in file.SegmentSequence
        if (number := int(item.SegmentNumber))
    )
    return Segmentation(path, tuple(segments), _blank(frames).grid)


def _blank(frames: Sequence[Frame]) -> Image:
    first = frames[0]
    size = first.file.Columns, first.file.Rows
    if first.position is None:
        return Image(np.broadcast_to(np.uint8(0), size[::-1]))
    positions = np.array([frame.position for frame in frames])
    heights = positions @ first.normal
    gaps = np.diff(np.unique(heights.round(3)))
    step_mm = first.stated_step_mm  # Empty frames are often left out, so the gaps alone may be too wide.
    if len(gaps) and np.abs(gaps / step_mm - np.maximum((gaps / step_mm).round(), 1)).max() > 0.05:
        step_mm = gaps.min()
    steps = round(np.ptp(heights) / step_mm)
    check_size((*size, steps + 1))
    step = (positions[heights.argmax()] - positions[heights.argmin()]) / steps if steps else None
    return Image(np.broadcast_to(np.uint8(0), (*size, steps + 1)), frames[heights.argmin()].affine(step))


def _voxels(frames: Sequence[Frame], number: int, grid: Grid) -> Array:
    def inside(frame: Frame) -> Array:
        values = stored_values(frame)
        kind = frame.file.SegmentationType
        lowest = frame.file.MaximumFractionalValue / 2 if kind == "FRACTIONAL" else 1
        plane = values == number if kind == "LABELMAP" else values >= lowest
        if frame.position is not None:
            return plane_voxels(plane.T, frame.affine(), grid) if plane.any() else joined([])
        if grid.shape != (1, *plane.shape) or len(frames) > 1:
            raise InputError("its frames have no positions")
        return np.flatnonzero(plane)

    return joined(map(inside, frames))


def _structures(path: Path, file: Dataset) -> Segmentation:
    if "RTROIObservationsSequence" not in file and path.stat().st_size < _stated_end(file):
        raise ValueError("its contours are cut short")
    drawn = {int(item.ReferencedROINumber): item.get("ContourSequence") or () for item in file.ROIContourSequence}
    segments = []
    for item in file.StructureSetROISequence:
        number = int(item.ROINumber)
        contours = drawn.get(number, ())
        closed = [contour for contour in contours if contour.ContourGeometricType.startswith("CLOSED")]
        if closed or not contours:  # Points and lines enclose nothing.
            segments.append(Segment(str(item.get("ROIName") or ""), number, functools.partial(_enclosed, closed)))
    return Segmentation(path, tuple(segments), None)


def _stated_end(file: Dataset) -> int:
    """Where the contours should end. pydicom reads a file that stops inside them without a word."""
    element = file.get_item("ROIContourSequence", keep_deferred=True)
    return int(getattr(element, "value_tell", 0) + getattr(element, "length", 0))


def _enclosed(contours: Sequence[Dataset], grid: Grid) -> Array:
    def points(contour: Dataset) -> Array:
        # The raw text: pydicom would make an object of each number.
        stored = contour.get_item("ContourData").value
        numbers = stored.strip(b"\0 ").split(b"\\") if isinstance(stored, bytes) else stored
        return np.asarray(np.array(numbers, float).reshape(-1, 3) @ LPS_TO_RAS[:3, :3])

    return contour_voxels(map(points, contours), grid)
