"""Zoomed views of one place in an image, with the contours of masks."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from speckseg.core.arrays import Array, Shape
from speckseg.core.components import coordinates
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.core.lesion import shown_channels
from speckseg.data.channels import without_alpha
from speckseg.report import marks
from speckseg.report.page import Crop

TRUTH_COLOUR = "#5cf25c"
PREDICTION_COLOURS = ("#1f8fff", "#ffe14d", "#ff4df0", "#ffffff")
CROPS_A_GALLERY = 12
_SIDE_PX = 224
_MIN_FIELD_VOXELS = 28
_FIELD_IN_DIAMETERS = 3.2


@dataclass(frozen=True)
class Place:
    case: str
    label: str
    centre: tuple[float, ...]
    """In the world."""
    diameter: float
    caption: str
    unit: str = "mm"


def shown_voxels(image: Image) -> Array:
    """The image's first channel or its colours, upright."""
    return shown_channels(without_alpha(image))


def is_photo(voxels: Array) -> bool:
    return len(voxels) == 3 and voxels.dtype == np.uint8


def is_shown_reversed(grid: Grid) -> bool:
    """Radiologists have the head or the front at the top, and the patient's right on the left."""
    return grid.in_mm and not grid.is_planar


def draw_crop(
    place: Place, voxels: Array, grid: Grid, outlines: Sequence[tuple[Array, str]], meant: Array | None = None
) -> Crop:
    """One view of a 2D image, or axial, coronal and sagittal views of a volume. An outline is a mask and its colour.

    `meant` holds the flat indices of the lesion that the caption is about. It gets an arrow and a scale bar.
    """
    if place.unit == "px":
        grid = grid.uncalibrated()
    centre = cut_at = grid.indices_at(place.centre)
    if meant is not None:
        points = np.stack(coordinates(meant, grid.shape), axis=1)
        cut_at = _voxel_near(points, centre)  # The centre of a ring or an arc lies outside it.
    extent = grid.extent[-grid.dims :].max()
    field = min(max(_FIELD_IN_DIAMETERS * place.diameter, _MIN_FIELD_VOXELS * grid.finest_spacing), extent)
    sides = [_view_indices(grid, axis, centre[axis], field) for axis in range(3)]
    cuts = np.clip(np.rint(cut_at).astype(int), 0, np.subtract(grid.shape, 1))
    planes = [_Plane(across, cuts[across], *sides[:across], *sides[across + 1 :]) for across in range(3)]
    planes = planes if grid.dims == 3 else planes[:1]

    views = np.stack([np.stack([plane.of(channel) for channel in voxels], axis=-1) for plane in planes])
    shown = _windowed(np.nan_to_num(views.astype(np.float32), posinf=0, neginf=0), is_photo(voxels))
    data_uris = []
    for plane, view in zip(planes, shown, strict=True):
        masks = [plane.of(mask) for mask, _ in outlines]
        canvas = _outlined(view, masks, [colour for _, colour in outlines])
        if meant is not None:
            if plane.across == 0:
                marks.draw_scale_bar(canvas, field / _SIDE_PX, grid.unit, 0.55)
            marks.draw_arrow(canvas, plane.of_points(points, grid.shape), np.any(masks, axis=0))
        data_uris.append(marks.data_uri(canvas))
    return Crop(place.case, place.caption, data_uris, has_arrow=meant is not None)


@dataclass(frozen=True, eq=False)
class _Plane:
    """The voxels that a view shows."""

    across: int
    index: int
    rows: Array
    columns: Array

    def of(self, volume: Array) -> Array:
        return self._enlarged(np.moveaxis(volume, self.across, 0)[self.index])

    def of_points(self, points: Array, shape: Shape) -> Array:
        plane = np.zeros(np.delete(shape, self.across), bool)
        plane[tuple(np.delete(points[points[:, self.across] == self.index], self.across, axis=1).T)] = True
        return self._enlarged(plane)

    def _enlarged(self, plane: Array) -> Array:
        height, width = plane.shape
        view: Array = plane[self.rows.clip(0, height - 1)].take(self.columns, axis=1, mode="clip")
        blank = False if view.dtype == bool else view.min()
        view[(self.rows < 0) | (self.rows >= height)] = blank
        view[:, (self.columns < 0) | (self.columns >= width)] = blank
        return view


def _voxel_near(points: Array, centre: Array) -> Array:
    """In the centre's own slice, if the lesion has a voxel there."""
    offsets = np.abs(points - centre)
    return np.asarray(points[np.lexsort((np.square(offsets).sum(axis=1), offsets[:, 0].round()))[0]])


def _view_indices(grid: Grid, axis: int, centre: float, field: float) -> Array:
    """The voxel that each pixel of a view shows along one axis. The view stays on the image where it fits."""
    half = field / grid.spacing[axis] / 2
    size = grid.shape[axis]
    middle = np.clip(centre, half - 0.5, size - 0.5 - half) if 2 * half < size else (size - 1) / 2
    pixel_starts = middle + np.linspace(-half, half, _SIDE_PX, endpoint=False)
    indices: Array = np.rint(pixel_starts + half / _SIDE_PX).astype(int)
    return indices[::-1] if is_shown_reversed(grid) else indices


def _windowed(views: Array, in_colour: bool) -> Array:
    if in_colour:  # Raise the contrast of faint detail, and keep the hues.
        mean = views.mean(axis=(1, 2), keepdims=True)
        gain = np.clip(16 / max(float((views - mean).std()), 1), 1, 3)
        return np.asarray(np.clip(mean + gain * (views - mean), 0, 255).astype(np.uint8))
    low, high = np.percentile(views[:, ::3, ::3], [0.5, 99.8])
    return np.asarray(np.clip((views - low) / max(high - low, 1e-12) * 255, 0, 255).astype(np.uint8))


def _outlined(view: Array, masks: list[Array], colours: list[str]) -> Array:
    canvas = cv2.cvtColor(view, cv2.COLOR_RGB2BGR if view.shape[-1] == 3 else cv2.COLOR_GRAY2BGR)
    for index, (mask, colour) in enumerate(zip(masks, colours, strict=True)):
        # Each outline has a separate ring, the first outside the mask, so that equal masks do not hide each other.
        outer = _grown(mask.view(np.uint8), 2 - 2 * index)
        inner = _grown(mask.view(np.uint8), -2 * index)
        canvas[outer > inner] = marks.blue_green_red(colour)
    return canvas


def _grown(mask: Array, pixels: int) -> Array:
    """Negative `pixels` shrink it."""
    side = 2 * abs(pixels) + 1
    kernel = np.ones((side, side), np.uint8)
    return cv2.dilate(mask, kernel) if pixels > 0 else cv2.erode(mask, kernel)
