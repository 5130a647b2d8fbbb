"""Where DICOM frames lie, and whether together they form an even stack."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydicom import Dataset

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import LPS_TO_RAS
from speckseg.io.limits import check_size

_SAME_PLACE_MM = 1e-3
_UNEVEN_SHARE = 0.1  # Of the step. Headers round positions, often to a tenth of a millimetre.
_ROUNDING_MM = 0.06
_CENTIMETRES = 3


@dataclass(frozen=True, eq=False)
class Frame:
    file: Dataset
    index: int

    def value(self, group: str, keyword: str) -> Any:
        """From the frame's functional group, the shared one, or the top of a classic file."""
        for holder in self._groups:
            if group and (items := holder.get(group)) and (found := items[0].get(keyword)) not in (None, ""):
                return found
        return None if (found := self.file.get(keyword)) == "" else found

    @cached_property
    def position(self) -> Array | None:
        """In LPS millimetres."""
        found = self.value("PlanePositionSequence", "ImagePositionPatient")
        if _is_tomographic_nm(self.file):
            return self._nm_position(self._detector_value("ImagePositionPatient") or found or (0, 0, 0))
        return None if found is None else np.array(found, float).reshape(3)

    @cached_property
    def spacing(self) -> Array | None:
        """From column to column, then from row to row."""
        found = self.value("PixelMeasuresSequence", "PixelSpacing")
        return _positive_pair(found)

    @property
    def pixel_size_mm(self) -> tuple[float, float] | None:
        """From row to row, then from column to column. Radiographs, scans and ultrasound use other fields."""
        size = self.spacing
        at_detector = _positive_pair(self.value("FramePixelDataPropertiesSequence", "ImagerPixelSpacing"))
        if size is None and at_detector is not None:
            size = at_detector / float(self.file.get("EstimatedRadiographicMagnificationFactor") or 1)
        if size is None:
            size = _positive_pair(self.file.get("NominalScannedPixelSpacing") or _ultrasound_spacing(self.file))
        return None if size is None else (float(size[1]), float(size[0]))

    @cached_property
    def steps(self) -> Array:
        """(3, 2): the way in LPS from column to column, and from row to row."""
        cosines = self.value("PlaneOrientationSequence", "ImageOrientationPatient")
        if _is_tomographic_nm(self.file):
            cosines = self._detector_value("ImageOrientationPatient") or cosines
        cosines = cosines or (1, 0, 0, 0, 1, 0)
        return np.asarray(np.array(cosines, float).reshape(2, 3).T * (1 if self.spacing is None else self.spacing))

    @property
    def normal(self) -> Array:
        normal = np.cross(*self.steps.T)
        return np.asarray(normal / np.linalg.norm(normal))

    @property
    def stated_step_mm(self) -> float:
        stated = (self.value("PixelMeasuresSequence", name) for name in ("SpacingBetweenSlices", "SliceThickness"))
        return next((abs(float(step)) for step in stated if step), 1.0)

    @property
    def echo_time_ms(self) -> Any:
        return self.value("MREchoSequence", "EffectiveEchoTime") or self.file.get("EchoTime")

    @property
    def image_type(self) -> tuple[str, ...]:
        """Its words, such as ORIGINAL, PRIMARY and M."""
        words = self.value("MRImageFrameTypeSequence", "FrameType") or self.file.get("ImageType") or ()
        component = self.value("MRImageFrameTypeSequence", "ComplexImageComponent") or ()
        return tuple(str(word) for part in (words, component) for word in np.ravel(part))

    def affine(self, slice_step: Array | None = None) -> Array:
        """From (column, row, slice) to RAS."""
        affine = np.eye(4)
        affine[:3, :2] = self.steps
        affine[:3, 3] = 0 if self.position is None else self.position
        affine[:3, 2] = self.normal * self.stated_step_mm if slice_step is None else slice_step
        return np.asarray(LPS_TO_RAS @ affine)

    def _detector_value(self, keyword: str) -> Any:
        detectors = self.file.get("DetectorInformationSequence")
        return detectors[0].get(keyword) if detectors else None

    def _nm_position(self, first_position: Sequence[float]) -> Array:
        """The file places its first slice alone. A negative spacing stacks the others against the normal."""
        slice_numbers = np.atleast_1d(self.file.get("SliceVector") or ())
        steps = slice_numbers[self.index] - 1 if self.index < len(slice_numbers) else self.index
        step_mm = float(self.file.get("SpacingBetweenSlices") or self.stated_step_mm)
        return np.asarray(np.array(first_position, float) + self.normal * step_mm * steps)

    @cached_property
    def _groups(self) -> list[Dataset]:
        per_frame = self.file.get("PerFrameFunctionalGroupsSequence")
        shared = list(self.file.get("SharedFunctionalGroupsSequence") or ())
        return [per_frame[self.index], *shared] if per_frame else shared


def frames_of(file: Dataset) -> list[Frame]:
    count = int(file.get("NumberOfFrames") or 1)
    # Each frame is an object, so it counts as 16x16 pixels at least.
    check_size((max(16, file.Columns), max(16, file.Rows), count, file.get("SamplesPerPixel") or 1))
    return [Frame(file, index) for index in range(count)]


def is_film(frames: Sequence[Frame]) -> bool:
    """Whether the frames are one file's, and have one place or none."""
    if frames[0].file is not frames[-1].file:
        return False
    known = [frame.position for frame in frames if frame.position is not None]
    return len(known) < len(frames) or bool(np.ptp(known, axis=0).max() < _SAME_PLACE_MM)


def stacked(frames: Sequence[Frame], names: Sequence[str]) -> tuple[list[int], Array]:
    """The frames' order along their normal, and the stack's affine, which is sheared where the gantry was tilted."""
    if is_film(frames):
        return list(range(len(frames))), frames[0].affine()
    known = [frame.position for frame in frames]
    for frame, name in zip(frames, names, strict=True):
        if np.abs(frame.steps - frames[0].steps).max() > 1e-3 * np.abs(frames[0].steps).max():
            raise InputError(f"{name} has another orientation or pixel size than {names[0]}. Export one stack alone.")
    heights = np.array(known) @ frames[0].normal
    order = np.argsort(heights, kind="stable")
    positions = np.array(known)[order]
    names = [names[index] for index in order]
    _require_even(heights[order], names)
    step = (positions[-1] - positions[0]) / (len(order) - 1)
    strays = np.linalg.norm(positions - positions[0] - np.arange(len(order))[:, None] * step, axis=1)
    if strays.max() > max(_ROUNDING_MM, 2 * _UNEVEN_SHARE * np.linalg.norm(step)):
        raise InputError(f"{names[strays.argmax()]} lies {strays.max():.3g} mm off an even stack. Resample the series.")
    return order.tolist(), frames[order[0]].affine(step)


def _is_tomographic_nm(file: Dataset) -> bool:
    """Whether it holds the reconstructed slices of a SPECT, and not its projections or a planar scan."""
    if file.get("Modality") != "NM":
        return False
    return "SliceVector" in file or any(str(word).startswith("RECON") for word in file.get("ImageType") or ())


def _positive_pair(stated: Sequence[float] | None) -> Array | None:
    """DICOM's (rows, columns), turned round. Some devices write zeros for an unknown spacing."""
    pair = np.array(stated or (), float).ravel()
    return pair[::-1] if len(pair) == 2 and (pair > 0).all() else None


def _ultrasound_spacing(file: Dataset) -> tuple[float, float] | None:
    """In mm, if all regions that show tissue have one scale. A spectrum's region has seconds along one axis."""
    spacings = {
        (abs(region.get("PhysicalDeltaY") or 0) * 10, abs(region.get("PhysicalDeltaX") or 0) * 10)
        for region in file.get("SequenceOfUltrasoundRegions") or ()
        if region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
    }
    return spacings.pop() if len(spacings) == 1 else None


def _require_even(heights: Array, names: Sequence[str]) -> None:
    gaps = np.diff(heights)
    if (doubled := np.flatnonzero(gaps < _SAME_PLACE_MM)).size:
        at = doubled[0]
        raise InputError(
            f"the slice at {heights[at]:g} mm is doubled, in {names[at]} and {names[at + 1]} ({len(doubled)} in all). "
            "Remove the copies, or give each phase a folder of its own."
        )
    usual = float(np.percentile(gaps, 50, method="lower"))
    tolerance = max(_UNEVEN_SHARE * usual, min(2 * _ROUNDING_MM, usual / 3))
    odd = np.flatnonzero(np.abs(gaps - usual) > tolerance)
    if odd.size:
        at = odd[0]
        steps = gaps[at] / usual
        place = f"between {names[at]} at {heights[at]:g} mm and {names[at + 1]} at {heights[at + 1]:g} mm"
        others = f", and in {len(odd) - 1} more places" if len(odd) > 1 else ""
        if steps > 1.5 and abs(steps - round(steps)) < 2 * _UNEVEN_SHARE:
            missing = f"the slice at {heights[at] + usual:g} mm is" if steps < 2.5 else f"{round(steps) - 1} slices are"
            raise InputError(f"{missing} missing, {place}{others}. Export the whole series.")
        raise InputError(f"the step of {usual:g} mm becomes {gaps[at]:g} mm {place}{others}. Resample the series.")
