"""The orientation tag that EXIF and TIFF share."""

import numpy as np

from speckseg.core.arrays import Array

ORIENTATION_TAG = 274
ORIENTATIONS = range(1, 9)
UPRIGHT = 1

_TRANSPOSED = (5, 6, 7, 8)
_ROWS_REVERSED = (3, 4, 7, 8)
_COLUMNS_REVERSED = (2, 3, 6, 7)


def valid_orientation(tag_value: object) -> int:
    """Viewers leave a image as it is if the tag is absent or out of range."""
    return int(tag_value) if isinstance(tag_value, int) and int(tag_value) in ORIENTATIONS else UPRIGHT


def is_transposed(orientation: int) -> bool:
    return orientation in _TRANSPOSED


def orientation_of(*, transposed: bool, rows_reversed: bool, columns_reversed: bool) -> int:
    """The reversals come after the transposition."""
    wanted = transposed, rows_reversed, columns_reversed
    return next(
        value
        for value in ORIENTATIONS
        if (value in _TRANSPOSED, value in _ROWS_REVERSED, value in _COLUMNS_REVERSED) == wanted
    )


def as_displayed(stored: Array, orientation: int, row_axis: int = 0) -> Array:
    """Turn and mirror the rows and columns, which are `row_axis` and the next, as a viewer does."""
    if orientation == UPRIGHT:
        return stored
    pixels = stored.swapaxes(row_axis, row_axis + 1) if is_transposed(orientation) else stored
    if orientation in _ROWS_REVERSED:
        pixels = np.flip(pixels, row_axis)
    if orientation in _COLUMNS_REVERSED:
        pixels = np.flip(pixels, row_axis + 1)
    return np.ascontiguousarray(pixels)
