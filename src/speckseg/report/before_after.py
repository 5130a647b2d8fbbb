"""A lesion's place at two visits, cut along one plane and at one scale."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.boxes import box_between
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.core.sorted_indices import is_among
from speckseg.preprocessing.regridding import (
    corners_of,
    flat_indices_at,
    interpolated,
    mapped,
    nearest_voxels,
    translation,
)
from speckseg.report.crops import PREDICTION_COLOURS, Place, draw_crop, is_photo, shown_voxels
from speckseg.report.page import Crop
from speckseg.tracking.history import Event
from speckseg.tracking.scans import Outline, Scan
from speckseg.tracking.series import Series

AFTER_COLOUR, BEFORE_COLOUR = PREDICTION_COLOURS[0], PREDICTION_COLOURS[2]
_PLANE = (1, 224, 224)
_MIN_FIELD_VOXELS = 56
_FIELD_IN_WIDTHS = 2.5
_MATCHED_PERCENTILES = (2, 75)

type ImageReader = Callable[[Path], Image]


def before_and_after(events: Sequence[Event], series: Series, read: ImageReader, title: str, caption: str) -> Crop:
    """`events` are of one visit: one lesion's, or those of the parts that one has split into."""
    main = events[0]
    assert main.previous_scan
    later = [event.outline for event in events if event.outline]
    earlier = [each for each in main.earlier if each.outline.scan is main.previous_scan]
    to_earlier = np.linalg.inv(earlier[0].matrix) if earlier else series.carry(later[0], main.previous_scan).matrix
    parts = [mapped(np.linalg.inv(to_earlier), each.outline.points) for each in earlier]
    plane = _plane_through([*parts, *(each.points for each in later)], main.scan.grid)

    grid = main.scan.grid
    shown_grid = Grid(_PLANE, grid.affine @ plane, grid.in_mm, is_planar=grid.is_planar)
    middle = shown_grid.position((np.array(_PLANE) - 1) / 2)
    place = Place(title, "", tuple(middle), shown_grid.extent.max(), caption)
    sides = [
        (main.previous_scan, to_earlier @ plane, [each.outline for each in earlier]),
        (main.scan, plane, later),
    ]
    masks = [_cut(outlines, scan, matrix) for scan, matrix, outlines in sides]
    meant = np.flatnonzero(np.any(masks, axis=0))
    data_uris: list[str] = []
    views = _in_one_window(*(_sampled(shown_voxels(read(scan.image_path)), matrix) for scan, matrix, _ in sides))
    for voxels, mask, colour in zip(views, masks, (BEFORE_COLOUR, AFTER_COLOUR), strict=True):
        data_uris += draw_crop(place, voxels, shown_grid, [(mask, colour)], meant if meant.size else None).data_uris
    return Crop(title, caption, data_uris)


def _plane_through(parts: Sequence[Array], grid: Grid) -> Array:
    """From the view's pixels to the grid's indices, in the slice that shows most of the parts, and most of each."""
    slices = [nearest_voxels(part)[:, 0] for part in parts]
    depths = np.unique(np.concatenate(slices))
    areas = np.array([np.bincount(np.searchsorted(depths, each), minlength=len(depths)) for each in slices])
    depth = depths[((areas > 0) + areas / areas.sum(axis=1, keepdims=True) / len(parts)).sum(axis=0).argmax()]
    cuts = [part[each == depth] for part, each in zip(parts, slices, strict=True) if depth in each]
    shown = np.concatenate(cuts)
    width = ((np.ptp(shown, axis=0) + 1) * grid.spacing)[1:].max()
    field = min(max(_FIELD_IN_WIDTHS * width, _MIN_FIELD_VOXELS * grid.finest_spacing), grid.extent[1:].max())
    centre = (shown.min(axis=0) + shown.max(axis=0)) / 2
    centre[0] = np.median(min(cuts, key=len)[:, 0])  # A small lesion on thinner slices may lie off the slice's middle.
    steps = np.diag([1, *(field / _PLANE[1] / np.array(grid.spacing[1:])), 1])
    return np.asarray(translation(centre) @ steps @ translation(-(np.array(_PLANE) - 1) / 2))


def _cut(outlines: Sequence[Outline], scan: Scan, matrix: Array) -> Array:
    points = np.concatenate([np.empty((0, 3)), *(each.points for each in outlines)])
    pixels = mapped(matrix, np.indices(_PLANE).reshape(3, -1).T)
    inside = np.sort(flat_indices_at(points, scan.grid.shape))
    return is_among(flat_indices_at(pixels, scan.grid.shape), inside).reshape(_PLANE)


def _in_one_window(before: Array, after: Array) -> Sequence[Array]:
    """As 8-bit colours, with tissue equally bright. In windows of their own, a new lesion would darken its view."""
    if is_photo(before) or is_photo(after):
        return before, after
    views = np.nan_to_num([before[:1], after[:1]], posinf=0, neginf=0)
    dark, bright = np.percentile(views, _MATCHED_PERCENTILES, axis=(1, 2, 3, 4), keepdims=True)
    if (bright > dark).all():
        views = (views - dark) / (bright - dark)
    low, high = np.percentile(views, [0.5, 99.8])
    return list(np.clip(255 * (views - low) / (high - low or 1), 0, 255).astype(np.uint8).repeat(3, axis=1))


def _sampled(voxels: Array, matrix: Array) -> Array:
    """Only the box around the plane is converted, since a scan is drawn hundreds of times."""
    corners = mapped(matrix, corners_of(_PLANE))
    last = np.subtract(voxels.shape[1:], 1)
    low, high = np.floor(corners.min(axis=0)).clip(0, last), np.ceil(corners.max(axis=0)).clip(0, last)
    box = box_between(low, high + 1)
    planes = [interpolated(channel[box], translation(-low) @ matrix, _PLANE, channel[box].min()) for channel in voxels]
    return np.array(planes, voxels.dtype if len(voxels) == 3 else np.float32)
