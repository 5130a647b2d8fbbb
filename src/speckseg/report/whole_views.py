"""Whole slices and projections of a case, with numbered lesions, the patient's sides and a scale bar."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
from nibabel import Nifti1Header

from speckseg.core.arrays import Array
from speckseg.core.chunks import chunk_ranges
from speckseg.core.components import Components, coordinates
from speckseg.core.image import Image
from speckseg.report import marks
from speckseg.report.crops import is_photo, is_shown_reversed, shown_voxels

_VOLUME_PX, _PICTURE_PX = 560, 1120
_LEAST_PX = 120
_SIDE_MARGIN_PX = 14
_PROJECTED_SLICES = 48
_FILL_SHARE = 0.3
_WINDOW_LESIONS = 20
_WINDOW_REACH = 0.12
"""How far around a lesion the values set the window, as a share of the image's longest side."""


class WholeViews:
    """`colours` has one for each of the `lesions`, which are numbered from 1. Views come as data URIs."""

    def __init__(self, image: Image, lesions: Components, colours: Sequence[str]) -> None:
        self.most_numbers = 40 if image.grid.dims == 3 else 100
        """More would hide the image."""
        self._image = image
        self._grid = image.grid
        self._voxels = shown_voxels(image)
        self._lesions = lesions
        self._colours = np.array([(0, 0, 0), *map(marks.blue_green_red, colours)], np.uint8)

    @cached_property
    def patient_axes(self) -> Array | None:
        """The direction of each upright axis in RAS, as columns. None if the file does not say."""
        grid, header = self._grid, self._image.header
        if grid.is_planar:
            return None if grid.plane_affine is None else grid.plane_affine[:3, :3]
        if isinstance(header, Nifti1Header) and not (header["qform_code"] or header["sform_code"]):
            return None
        return grid.affine[:3, :3] if grid.in_mm and grid.uncalibrated_affine is None else None

    def slice(self, depth: int) -> str:
        area = self._grid.shape[1] * self._grid.shape[2]
        inside = slice(*np.searchsorted(self._lesions.flat_indices, [depth * area, (depth + 1) * area]))
        numbers = np.zeros(area, np.float32)
        numbers[self._lesions.flat_indices[inside] - depth * area] = self._lesions.owners[inside] + 1
        pixels = np.moveaxis(self._voxels[:, depth], 0, -1)
        if not is_photo(self._voxels):
            pixels = _grey_levels(pixels, self._window)
        return self._drawn(pixels, numbers.reshape(self._grid.shape[1:]), 0)

    def projection(self, across: int) -> str:
        """All lesions over the mean of the scan, as seen along one upright axis."""
        slices = np.moveaxis(self._voxels[0], across, 0)
        step = max(1, len(slices) // _PROJECTED_SLICES)
        mean = np.mean([_grey_levels(plane, self._window) for plane in slices[::step]], axis=0)
        numbers = np.zeros(mean.shape, np.float32)
        for chunk in chunk_ranges(len(self._lesions.owners)):
            where = list(coordinates(self._lesions.flat_indices[chunk], self._grid.shape))
            del where[across]
            # The smaller lesion, which has the higher number, lies on top.
            np.maximum.at(numbers, tuple(where), (self._lesions.owners[chunk] + 1).astype(np.float32))
        return self._drawn(_grey_levels(mean, (mean.min(), 1.15 * mean.max())), numbers, across, _FILL_SHARE)

    @cached_property
    def _window(self) -> tuple[float, float]:
        """From the values around the largest lesions, so that a CT shows their tissue and not bone against air."""
        voxels = self._voxels[0]
        reach = np.ceil(_WINDOW_REACH * self._grid.extent.max() / np.array(self._grid.spacing)).astype(int)
        steps = np.maximum(1, reach // 8)

        def sample(starts: Array, stops: Array) -> Array:
            return np.ravel(voxels[tuple(map(slice, starts, stops, steps, strict=True))])

        centres = self._lesions.centres[:_WINDOW_LESIONS].astype(int)
        samples = [sample(np.maximum(centre % steps, centre - reach), centre + reach + 1) for centre in centres]
        values = np.concatenate(samples or [sample(np.zeros(3, int), np.array(voxels.shape))])
        low, high = np.percentile(np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0), [1, 99.8])
        if low == high:  # Specks on an even ground, as in a mask.
            return float(voxels.min()), float(voxels.max())
        return low, high + 0.1 * (high - low)

    def _drawn(self, pixels: Array, numbers: Array, across: int, fill_share: float = 0) -> str:
        down, right = (axis for axis in range(3) if axis != across)
        longest_px = _VOLUME_PX if self._grid.dims == 3 else _PICTURE_PX
        length_per_px = self._grid.extent[-self._grid.dims :].max() / longest_px
        size = tuple(max(1, round(self._grid.extent[axis] / length_per_px)) for axis in (right, down))
        sign = -1 if is_shown_reversed(self._grid) else 1
        canvas = _resized_pixels(pixels[::sign, ::sign], size)
        numbers = _resized_numbers(numbers[::sign, ::sign], size)
        # The views of a volume share their scale and their size. A narrow picture needs room for its marks.
        frame = np.maximum(canvas.shape[:2], _VOLUME_PX if self._grid.dims == 3 else _LEAST_PX)
        padding = [(spare // 2, spare - spare // 2) for spare in frame - canvas.shape[:2]]
        canvas, numbers = np.pad(canvas, [*padding, (0, 0)]), np.pad(numbers, padding)

        grown = cv2.dilate(numbers, np.ones((5, 5), np.uint8))
        colours = self._colours.take(grown.astype(np.intp), axis=0)
        if fill_share:
            tinted = cv2.addWeighted(canvas, 1 - fill_share, colours, fill_share, 0)
            cv2.copyTo(tinted, (numbers > 0).view(np.uint8), canvas)
        cv2.copyTo(colours, (grown > numbers).view(np.uint8), canvas)
        marks.draw_numbers(canvas, numbers, self.most_numbers)
        marks.draw_scale_bar(canvas, length_per_px, self._grid.unit)
        if self.patient_axes is not None:
            _write_sides(canvas, sign * self.patient_axes[:, down], sign * self.patient_axes[:, right])
        return marks.data_uri(canvas)


def side_letter(direction: Array) -> str:
    """The patient's side towards which a RAS direction mostly points."""
    axis = int(np.abs(direction).argmax())
    return ("RAS" if direction[axis] > 0 else "LPI")[axis]


def _write_sides(canvas: Array, down: Array, right: Array) -> None:
    height, width = canvas.shape[:2]
    for direction, centre in (
        (-down, (width // 2, _SIDE_MARGIN_PX)),
        (down, (width // 2, height - _SIDE_MARGIN_PX)),
        (-right, (_SIDE_MARGIN_PX, height // 2)),
        (right, (width - _SIDE_MARGIN_PX, height // 2)),
    ):
        marks.write_label(canvas, side_letter(direction), centre, 0.8)


def _grey_levels(values: Array, window: tuple[float, float]) -> Array:
    low, high = window
    levels = (values.astype(np.float32) - low) * (255 / max(high - low, 1e-12))
    return np.asarray(np.nan_to_num(levels.clip(0, 255)).astype(np.uint8))


def _resized_pixels(pixels: Array, size: tuple[int, ...]) -> Array:
    interpolation = cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_LINEAR
    resized = cv2.resize(np.ascontiguousarray(pixels), size, interpolation=interpolation)
    return cv2.cvtColor(resized, cv2.COLOR_GRAY2BGR if resized.ndim == 2 else cv2.COLOR_RGB2BGR)


def _resized_numbers(numbers: Array, size: tuple[int, ...]) -> Array:
    """Where several voxels share a pixel, the highest number takes it, so that no speck is lost."""
    voxels_a_pixel = np.ceil(np.divide(numbers.shape, size[::-1])).astype(int)
    pooled = cv2.dilate(np.ascontiguousarray(numbers), np.ones(voxels_a_pixel, np.uint8))
    return cv2.resize(pooled, size, interpolation=cv2.INTER_NEAREST_EXACT)
