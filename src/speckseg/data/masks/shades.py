"""Tell labels from shades: soft edges, compression noise, stains, probabilities and photographs."""

import itertools
import math

import cv2
import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError

NOISE_LEVELS = 32
"""In 8 bits, compression and resampling leave values below this where the mask was 0."""
NEAR_WHITE = 240
PLATEAU_PIXELS = 50

_FIRST_LABELS = 2
_MIN_FAINT_SHADES = 16
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_SAMPLED_SLICES = 8
_MAX_GREY_SHARE = 0.4
_MIN_TEXTURED_SHARE = 0.02
_MIN_TURNING_SHARE = 0.1


def full_level(array: Array, top: float, lossy: bool) -> float:
    """The value that the inside of a lesion has in a graded mask whose highest value is `top`."""
    if NEAR_WHITE <= top <= 255:
        return 255
    if lossy and top:  # Compression overshoots at edges.
        return float(np.median(array[array > top * 2 / 3]))
    return top


def is_graded(array: Array, values: Array, lossy: bool) -> bool:
    """Whether the whole numbers in a mask are shades. `values` are those other than 0, ascending."""
    top = int(values[-1]) if len(values) else 0
    if not lossy and (len(values) < (4 if top >= 128 else _MIN_FAINT_SHADES) or top >= 2**16):
        return False
    rows = _as_rows(array, np.uint8 if top < 256 else np.uint16)
    if lossy:
        _require_one_plateau(rows, int(full_level(rows, top, lossy)))
        return True
    middle = _is_middle(rows, top) & (rows > rows.min())
    if not middle.any():
        return bool((values > top - top // 6).sum() > 1)
    # A shade lies between a darker and a brighter neighbour. A label seldom does.
    between = (cv2.erode(rows, _NEIGHBOURS) < rows) & (rows < cv2.dilate(rows, _NEIGHBOURS))
    return bool(np.count_nonzero(middle & between) > np.count_nonzero(middle) / 2)


def is_stained(array: Array, top: float) -> bool:
    """Whether the values below a white lesion are only its rim, or are faint and not the usual labels."""
    if not 250 <= top <= 255:
        return False
    rows = _as_rows(array, np.uint8)
    first_labels = (rows > 0) & (rows <= _FIRST_LABELS)
    like_labels = first_labels | ((rows >= NOISE_LEVELS) & (rows < top))
    beside_top = cv2.dilate(rows, np.ones((5, 5), np.uint8)) == top
    if not beside_top[like_labels].all():
        return False
    # A faint rim lies outside the lesion. A tiny lesion inside an uncertain margin does not.
    beside_background = cv2.erode(rows, _NEIGHBOURS) == 0
    return bool(2 * np.count_nonzero(first_labels & beside_background) >= np.count_nonzero(first_labels))


def detached_stains(array: Array) -> Array:
    """The faint values of a stained mask, without those that form the rim of a lesion."""
    rows = _as_rows(array, np.uint8)
    is_apart = cv2.dilate(rows, np.ones((7, 7), np.uint8)) < NOISE_LEVELS
    return np.asarray(rows * is_apart)


def solid_values(array: Array) -> set[float]:
    """The values that fill a square of two by two voxels somewhere, as anything drawn on purpose does."""
    found: set[float] = set()
    stacks = [np.moveaxis(array, axis, 0) for axis in range(3)] if array.ndim == 3 else [array[None]]
    for plane in itertools.chain.from_iterable(stacks):
        corner = plane[1:, 1:]
        solid = (corner != 0) & (corner == plane[:-1, 1:]) & (corner == plane[1:, :-1]) & (corner == plane[:-1, :-1])
        found.update(np.unique(corner[solid]).tolist())
    return found


def is_photographic(array: Array, graded: bool) -> bool:
    """Whether shades fill areas, as in a photograph or a scan. In a mask they keep to the edges of lesions."""
    rows = _sampled_rows(array)
    top = float(rows.max())
    # A few bright voxels may lie far above the tissue of a scan, and JPEG overshoots at edges.
    top = float(np.percentile(rows[rows > 0], 99.9)) if top > 255 else full_level(rows, top, lossy=True)
    middle = _is_middle(rows, top)
    if np.count_nonzero(middle) < max(_MIN_TEXTURED_SHARE * rows.size, PLATEAU_PIXELS):
        return False
    inner = middle & (cv2.erode((rows > top / 16).view(np.uint8), _NEIGHBOURS) > 0)
    inner_count = np.count_nonzero(inner)
    if graded and inner_count > _MAX_GREY_SHARE * rows.size and np.mean(is_flat(rows, 0)[inner]) < 0.5:
        return True
    if inner_count < max(_MIN_TEXTURED_SHARE * rows.size, int(np.count_nonzero(rows >= top * 5 / 6))):
        return False
    slopes = np.sign(np.diff(rows.astype(np.float32), axis=1))
    turning = slopes[:, 1:] * slopes[:, :-1] < 0
    return bool(np.count_nonzero(turning & inner[:, 1:-1]) > _MIN_TURNING_SHARE * inner_count)


def is_flat(plane: Array, tolerance: int) -> Array:
    return np.asarray(cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, _NEIGHBOURS) <= tolerance)


def _require_one_plateau(rows: Array, level: int) -> None:
    middle = _is_middle(rows, level)
    count = np.count_nonzero(middle)
    if level < NOISE_LEVELS or count <= PLATEAU_PIXELS:
        return
    plateau = np.count_nonzero(middle & is_flat(cv2.medianBlur(rows, 3), level // 16))
    if plateau > max(count / 2, PLATEAU_PIXELS):
        raise InputError(
            "it holds several grey levels with JPEG noise. If it is a mask of several classes, save it as PNG. If it "
            "is an image, give the masks in its place."
        )


def _is_middle(rows: Array, top: float) -> Array:
    low, high = top / 8, top * 5 / 6
    if rows.dtype.kind == "u":  # Fractional limits would turn every voxel into a float.
        low, high = math.floor(low), math.ceil(high)
    return np.asarray((rows > low) & (rows < high))


def _as_rows(array: Array, dtype: type) -> Array:
    return np.ascontiguousarray(array.reshape(-1, array.shape[-1]), dtype)


def _sampled_rows(array: Array) -> Array:
    """A 2D image, or a few slices of a volume one below the other."""
    if array.ndim == 3:
        slices = np.moveaxis(array, int(np.argmin(array.shape)), 0)
        array = slices[:: max(1, len(slices) // _SAMPLED_SLICES)]
    return _as_rows(array, np.uint8 if array.dtype == np.uint8 else np.float32)
