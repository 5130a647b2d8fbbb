"""The values that one mask file holds, however it encodes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.chunks import chunks
from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.data.masks.colours import COLOUR_FLAG, one_channel
from speckseg.data.masks.shades import full_level, is_graded, is_stained
from speckseg.io.files import is_lossy, read_image

_WHOLE_TOLERANCE = 0.01


@dataclass(frozen=True, eq=False)
class Mask:
    path: Path
    image: Image
    """One channel of values."""
    values: tuple[float, ...]
    """The distinct values other than 0, ascending. A graded mask lists its maximum alone."""
    voxels: Mapping[float, int]
    """How many voxels hold each value. It is empty for a graded mask."""
    level: float | None = None
    """In a graded mask, the value inside its lesions."""
    stained: bool = False
    """Whether a 255 comes with a rim or faint stains. Those are shades unless other masks show them to be labels."""

    @property
    def graded(self) -> bool:
        """Whether the values are shades (soft edges, compression noise, probabilities) and not labels."""
        return self.level is not None


def read_mask(path: Path) -> Mask:
    image = read_image(path, palette_indices=True)
    try:
        lossy = is_lossy(path)
        array = one_channel(image, lossy)
        if array.dtype.kind == "f":
            array = _whole_if_close(array)
        if array.dtype.kind in "if" and array.min() < 0:
            raise InputError(f"it holds negative values ({array.min():g}). A mask holds 0 and labels above it.")
        image = replace(image, array=array, plane_affine=None)
        return _fractional_mask(path, image) if array.dtype.kind == "f" else _whole_mask(path, image, lossy)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def value_text(value: float) -> str:
    return f"#{int(value) - COLOUR_FLAG:06x}" if value >= COLOUR_FLAG else f"{value:g}"


def values_text(values: Sequence[float]) -> str:
    shown = ", ".join(map(value_text, values[:12]))
    return f"{shown} ... {value_text(values[-1])}" if len(values) > 12 else shown


def _fractional_mask(path: Path, image: Image) -> Mask:
    top = float(image.array.max())
    if 1 + _WHOLE_TOLERANCE < top < 128 and ((image.array > 0) & (image.array < top)).any():
        raise InputError(f"its labels are not whole numbers (up to {top:g}). Resample by nearest neighbour.")
    return Mask(path, image, (top,), {}, level=full_level(image.array, top, lossy=False))


def _whole_mask(path: Path, image: Image, lossy: bool) -> Mask:
    voxels = _count_values(image.array)
    values = tuple(sorted(voxels))
    if is_graded(image.array, np.array(values), lossy):
        level = full_level(image.array, max(values, default=0), lossy)
        return Mask(path, image, values[-1:], {}, level)
    return Mask(path, image, values, voxels, stained=len(values) > 1 and is_stained(image.array, values[-1]))


def _count_values(array: Array) -> dict[float, int]:
    voxels: dict[float, int] = {}
    for chunk in chunks(array.ravel(order="K")):  # In memory order, which for NIfTI is not the array's.
        foreground = chunk[chunk != 0]
        if array.dtype.kind == "b" or array.dtype == np.uint8:
            histogram = np.bincount(foreground)
            values, counts = np.flatnonzero(histogram), histogram[histogram > 0]
        else:
            values, counts = np.unique(foreground, return_counts=True)
        for value, count in zip(values.tolist(), counts.tolist(), strict=True):
            voxels[value] = voxels.get(value, 0) + count
    return voxels


def _whole_if_close(array: Array) -> Array:
    if not np.isfinite(array).all():
        array = np.nan_to_num(array, nan=0, posinf=0, neginf=0)
    if any(np.abs(chunk - np.rint(chunk)).max() > _WHOLE_TOLERANCE for chunk in chunks(array.ravel(order="K"))):
        return array
    whole = np.rint(array)
    return whole.astype(np.uint8 if whole.min() >= 0 and whole.max() <= 255 else np.int32)
