"""Zoomed views of one place in an image, with the contours of masks."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.data.channels import without_alpha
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
    voxels = without_alpha(image).upright()
    return voxels if len(voxels) == 3 and image.affine is None else voxels[:1]


def draw_crop(place: Place, voxels: Array, grid: Grid, outlines: Sequence[tuple[Array, str]]) -> Crop:
    """One view of a 2D image, or axial, coronal and sagittal views of a volume. An outline is a mask and its colour."""
    if place.unit == "px":
        grid = grid.uncalibrated()
    centre = grid.indices_at(place.centre)
    extent = grid.extent[-grid.dims :].max()
    field = min(max(_FIELD_IN_DIAMETERS * place.diameter, _MIN_FIELD_VOXELS * grid.finest_spacing), extent)
    across_axes = (0, 1, 2) if grid.dims == 3 else (0,)
    views = []
    masks = []
    for across in across_axes:
        picks = [_view_indices(grid, axis, centre[axis], field) for axis in range(3)]
        picks[across] = np.clip([round(centre[across])], 0, grid.shape[across] - 1)
        views.append(np.stack([_gather(channel, picks) for channel in voxels], axis=-1).astype(np.float32))
        masks.append([_gather(mask, picks) for mask, _ in outlines])
    is_photo = len(voxels) == 3 and voxels.dtype == np.uint8
    shown = _windowed(np.nan_to_num(np.stack(views), posinf=0, neginf=0), is_photo)
    colours = [colour for _, colour in outlines]
    data_uris = [_encode(view, found, colours) for view, found in zip(shown, masks, strict=True)]
    return Crop(place.case, place.caption, data_uris)


def _view_indices(grid: Grid, axis: int, centre: float, field: float) -> Array:
    """The voxel that each pixel of a view shows along one axis. The view stays on the image where it fits."""
    half = field / grid.spacing[axis] / 2
    size = grid.shape[axis]
    middle = np.clip(centre, half - 0.5, size - 0.5 - half) if 2 * half < size else (size - 1) / 2
    pixel_starts = middle + np.linspace(-half, half, _SIDE_PX, endpoint=False)
    indices: Array = np.rint(pixel_starts + half / _SIDE_PX).astype(int)
    # Radiologists have the head or the front at the top, and the patient's right on the left.
    return indices[::-1] if grid.in_mm and not grid.is_planar else indices


def _gather(volume: Array, picks: list[Array]) -> Array:
    inside = [(pick >= 0) & (pick < size) for pick, size in zip(picks, volume.shape, strict=True)]
    values = volume[np.ix_(*(np.clip(pick, 0, size - 1) for pick, size in zip(picks, volume.shape, strict=True)))]
    on_image = inside[0][:, None, None] & inside[1][:, None] & inside[2]
    return np.where(on_image, values, False if values.dtype == bool else values.min()).reshape(_SIDE_PX, _SIDE_PX)


def _windowed(views: Array, is_photo: bool) -> Array:
    if is_photo:  # Raise the contrast of faint detail, and keep the hues.
        mean = views.mean(axis=(1, 2), keepdims=True)
        gain = np.clip(16 / max(float((views - mean).std()), 1), 1, 3)
        return np.asarray(np.clip(mean + gain * (views - mean), 0, 255).astype(np.uint8))
    low, high = np.percentile(views[:, ::3, ::3], [0.5, 99.8])
    return np.asarray(np.clip((views - low) / max(high - low, 1e-12) * 255, 0, 255).astype(np.uint8))


def _encode(view: Array, masks: list[Array], colours: list[str]) -> str:
    canvas = np.ascontiguousarray(np.broadcast_to(view, (_SIDE_PX, _SIDE_PX, 3))[..., ::-1])
    for index, (mask, colour) in enumerate(zip(masks, colours, strict=True)):
        # Each outline has a separate ring, the first outside the mask, so that equal masks do not hide each other.
        outer = _grown(mask.view(np.uint8), 2 - 2 * index)
        inner = _grown(mask.view(np.uint8), -2 * index)
        red, green, blue = bytes.fromhex(colour.removeprefix("#"))
        canvas[outer > inner] = blue, green, red
    written, encoded = cv2.imencode(".webp", canvas, [cv2.IMWRITE_WEBP_QUALITY, 88])
    if not written:
        raise InputError("OpenCV could not encode a WebP image. Reinstall opencv-python-headless.")
    return "data:image/webp;base64," + base64.b64encode(encoded.tobytes()).decode()


def _grown(mask: Array, pixels: int) -> Array:
    """Negative `pixels` shrink it."""
    side = 2 * abs(pixels) + 1
    kernel = np.ones((side, side), np.uint8)
    return cv2.dilate(mask, kernel) if pixels > 0 else cv2.erode(mask, kernel)
