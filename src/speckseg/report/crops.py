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
from speckseg.data.cases import without_alpha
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
    """One view of a picture, or axial, coronal and sagittal views of a volume. An outline is a mask and its colour."""
    grid = grid.uncalibrated() if place.unit == "px" else grid
    centre = grid.indices_at(place.centre)
    extent = grid.extent[-grid.dims :].max()
    field = min(max(_FIELD_IN_DIAMETERS * place.diameter, _MIN_FIELD_VOXELS * grid.finest_spacing), extent)
    views, masks = [], []
    for axis in range(3) if grid.dims == 3 else [0]:
        picks = [np.clip([round(centre[axis])], 0, grid.shape[axis] - 1)] * 3
        for other in {0, 1, 2} - {axis}:
            half, size = field / grid.spacing[other] / 2, grid.shape[other]
            middle = np.clip(centre[other], half - 0.5, size - 0.5 - half) if 2 * half < size else (size - 1) / 2
            picks[other] = np.rint(middle + np.linspace(-half, half, _SIDE_PX + 1)[:-1] + half / _SIDE_PX).astype(int)
            # Radiologists have the head or the front at the top, and the patient's right on the left.
            picks[other] = picks[other][::-1] if grid.in_mm and not grid.is_planar else picks[other]
        views.append(np.stack([_gather(channel, picks) for channel in voxels], axis=-1).astype(np.float32))
        masks.append([_gather(mask, picks) for mask, _ in outlines])
    shown = _windowed(
        np.nan_to_num(np.stack(views), posinf=0, neginf=0), is_photo=len(voxels) == 3 and voxels.dtype == np.uint8
    )
    colours = [colour for _, colour in outlines]
    return Crop(
        place.case, place.caption, [_encode(view, found, colours) for view, found in zip(shown, masks, strict=True)]
    )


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
        # Each outline has its own ring, the first outside the mask, so that equal masks do not hide each other.
        rings = [_grown(mask.view(np.uint8), 2 - 2 * step) for step in (index, index + 1)]
        canvas[rings[0] > rings[1]] = tuple(bytes.fromhex(colour[1:]))[::-1]
    written, encoded = cv2.imencode(".webp", canvas, [cv2.IMWRITE_WEBP_QUALITY, 88])
    if not written:
        raise InputError("OpenCV could not encode a WebP picture. Reinstall opencv-python-headless.")
    return "data:image/webp;base64," + base64.b64encode(encoded.tobytes()).decode()


def _grown(mask: Array, pixels: int) -> Array:
    return (cv2.dilate if pixels > 0 else cv2.erode)(mask, np.ones((2 * abs(pixels) + 1,) * 2, np.uint8))
