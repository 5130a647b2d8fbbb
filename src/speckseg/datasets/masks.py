"""The values that one mask file holds, however it encodes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from speckseg.errors import InputError
from speckseg.image import Array, Image
from speckseg.io.files import is_lossy, read_image

COLOUR_FLAG = 1 << 24
"""A coloured pixel's value is this plus 0xRRGGBB, which keeps blue apart from the grey value 255."""

_NOISE_LEVELS = 32
_FIRST_LABELS = 2
_MAX_COLOURS = 32
_MIN_FAINT_SHADES = 16
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_PLATEAU_PIXELS = 50
_WHOLE_TOLERANCE = 0.01


@dataclass(frozen=True, eq=False)
class Mask:
    path: Path
    image: Image
    """One channel of values."""
    values: tuple[float, ...]
    """The distinct values other than 0, ascending. A graded mask lists its maximum alone."""
    graded: bool
    """Whether the values are shades (soft edges, compression noise, probabilities) and not labels."""
    stained: bool = False
    """Whether a 255 comes with a rim or faint stains. Those are shades unless other masks show them to be labels."""


def read_mask(path: Path) -> Mask:
    image = read_image(path, palette_indices=True)
    try:
        array = _one_channel(image, is_lossy(path))
        if array.dtype.kind == "f":
            array = _whole_if_close(array)
        flat = array.ravel(order="K")  # In memory order, which for NIfTI is not the array's.
        foreground = flat[flat != 0]
        if foreground.size and foreground.min() < 0:
            raise InputError(f"it holds negative values ({foreground.min():g}). A mask holds 0 and labels above it.")
        values = np.flatnonzero(np.bincount(foreground)) if array.dtype == np.uint8 else np.unique(foreground)
        graded = _is_graded(array, values, is_lossy(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    single = Image(array, image.affine, in_mm=image.in_mm, header=image.header)
    if graded:
        return Mask(path, single, tuple(values[-1:].tolist()), graded)
    return Mask(path, single, tuple(values.tolist()), graded, len(values) > 1 and _is_stained(array, values[-1]))


def value_text(value: float) -> str:
    return f"#{int(value) - COLOUR_FLAG:06x}" if value >= COLOUR_FLAG else f"{value:g}"


def values_text(values: Sequence[float]) -> str:
    shown = ", ".join(map(value_text, values[:12]))
    return f"{shown} ... {value_text(values[-1])}" if len(values) > 12 else shown


def _one_channel(image: Image, lossy: bool) -> Array:
    array = image.array
    if image.channels == 1:
        return array.reshape(array.shape[: 2 if image.affine is None else 3])
    if image.affine is not None or image.channels > 4:
        raise InputError(f"it has {image.channels} layers, and classes may not overlap. Save one label a voxel.")
    if image.channels in (2, 4):
        array, alpha = array[..., :-1], array[..., -1]
        if alpha.min() < alpha.max() and (array == array[0, 0]).all():
            return alpha
        array = array * (alpha > 0)[..., None]
    planes = cv2.split(np.ascontiguousarray(array))
    if all(np.array_equal(planes[0], plane) for plane in planes[1:]):
        return planes[0]
    brightest, darkest = np.maximum.reduce(planes), np.minimum.reduce(planes)
    if (brightest - darkest).max() < _NOISE_LEVELS or array.dtype != np.uint8:
        return np.asarray(brightest)
    red, green, blue = (plane.astype(np.int32) for plane in planes)
    colours = np.where(brightest == darkest, red, COLOUR_FLAG | red << 16 | green << 8 | blue)
    if not lossy and len(np.unique(colours[colours > 0])) <= _MAX_COLOURS:
        return colours
    half = brightest.max() // 2
    hues = ((red > half) * 4 + (green > half) * 2 + (blue > half)).astype(np.uint8)
    if (np.bincount(hues[_is_flat(hues, 0)], minlength=8)[1:] > _PLATEAU_PIXELS).sum() > 1:
        raise InputError("it holds several colours with blurred edges. Save masks of several classes as sharp PNGs.")
    return np.asarray(brightest)


def _whole_if_close(array: Array) -> Array:
    if not np.isfinite(array).all():
        array = np.nan_to_num(array, nan=0, posinf=0, neginf=0)
    whole = np.rint(array)
    if np.abs(array - whole).max() > _WHOLE_TOLERANCE:
        return array
    return whole.astype(np.uint8 if whole.min() >= 0 and whole.max() <= 255 else np.int32)


def _is_graded(array: Array, values: Array, lossy: bool) -> bool:
    if array.dtype.kind == "f":
        if len(values) > 1 and 1 + _WHOLE_TOLERANCE < values[-1] < 128:
            raise InputError(f"its labels are not whole numbers (up to {values[-1]:g}). Resample by nearest neighbour.")
        return True
    top = int(values[-1]) if len(values) else 0
    if not lossy and (len(values) < (4 if top >= 128 else _MIN_FAINT_SHADES) or top >= 2**16):
        return False
    rows: Array = np.ascontiguousarray(array.reshape(-1, array.shape[-1]), np.uint8 if top < 256 else np.uint16)
    middle = (rows > top // 8) & (rows < top - top // 6)
    count = np.count_nonzero(middle)
    if lossy:
        if top >= _NOISE_LEVELS and count > _PLATEAU_PIXELS:
            plateau = np.count_nonzero(middle & _is_flat(cv2.medianBlur(rows, 3), top // 16))
            if plateau > max(count / 2, _PLATEAU_PIXELS):
                raise InputError("it holds several grey levels with JPEG noise. Save masks of several classes as PNG.")
        return True
    if not count:
        return bool((values > top - top // 6).sum() > 1)
    # A shade lies between a darker and a brighter neighbour. A label seldom does.
    between = (cv2.erode(rows, _NEIGHBOURS) < rows) & (rows < cv2.dilate(rows, _NEIGHBOURS))
    return bool(np.count_nonzero(middle & between) > count / 2)


def _is_stained(array: Array, top: float) -> bool:
    if not 250 <= top <= 255:
        return False
    rows = np.ascontiguousarray(array.reshape(-1, array.shape[-1]), dtype=np.uint8)
    like_labels = (rows > 0) & (rows < top) & ((rows <= _FIRST_LABELS) | (rows >= _NOISE_LEVELS))
    beside_top = cv2.dilate(rows, np.ones((5, 5), np.uint8)) == top
    return bool(beside_top[like_labels].all())


def _is_flat(picture: Array, tolerance: int) -> Array:
    return np.asarray(cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, _NEIGHBOURS) <= tolerance)
