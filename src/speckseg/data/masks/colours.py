"""From a mask's colours and transparency to one value for each pixel."""

from collections.abc import Sequence

import cv2
import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.data.masks.shades import NOISE_LEVELS, PLATEAU_PIXELS, is_flat, is_photographic
from speckseg.io.border import border_values

COLOUR_FLAG = 1 << 24
"""A coloured pixel's value is this plus 0xRRGGBB, which keeps blue apart from the grey value 255."""
NOT_A_MASK = "it looks like an image, not a mask. Give the masks in its place, or list the pairs in a CSV."

_MAX_COLOURS = 32


def colour_value(red: int, green: int, blue: int) -> int:
    """The value that `one_channel` gives a pixel of this colour."""
    return red if red == green == blue else COLOUR_FLAG | red << 16 | green << 8 | blue


def one_channel(image: Image, lossy: bool) -> Array:
    array = image.array
    if image.channels == 1:
        return array.reshape(array.shape[: 2 if image.affine is None else 3])
    if image.affine is not None or image.channels > 4:
        raise InputError(f"it has {image.channels} layers, and classes may not overlap. Save one label a voxel.")
    if image.channels in (2, 4):
        array = _visible(array[..., :-1], array[..., -1])
    planes = cv2.split(np.ascontiguousarray(array))
    if all(np.array_equal(planes[0], plane) for plane in planes[1:]):
        return planes[0]
    if array.dtype == np.uint16:
        planes = cv2.split((array >> 8 if array.max() > 255 else array).astype(np.uint8))
    brightest = np.maximum.reduce(planes)
    darkest = np.minimum.reduce(planes)
    if not lossy and _is_one_hot(planes, brightest):
        raise InputError("its colour channels hold different classes as 0 and 1. Save one label a pixel.")
    if brightest.dtype != np.uint8 or (brightest - darkest).max() < NOISE_LEVELS:
        return np.asarray(brightest)
    if not lossy:
        red, green, blue = (plane.astype(np.int32) for plane in planes)
        colours = np.where(brightest == darkest, red, COLOUR_FLAG | red << 16 | green << 8 | blue)
        if len(np.unique(colours[colours > 0])) <= _MAX_COLOURS:
            return colours
    return _one_blurred_colour(planes, brightest)


def _visible(colours: Array, alpha: Array) -> Array:
    """The colours with black where they are transparent, or the alpha channel if the drawing lies in that alone."""
    opaque = alpha > 0
    if alpha.min() == alpha.max():
        return np.asarray(colours * opaque[..., None])
    if (colours == colours[0, 0]).all():
        return alpha[..., None]
    visible = colours * opaque[..., None]
    if opaque.mean() < 0.5:  # On a transparent sheet, a black stroke is as much a drawing as any other.
        if not visible.any():
            return alpha[..., None]
        black_strokes = (alpha == alpha.max()) & ~visible.any(axis=-1)
        visible[black_strokes] = alpha.max()
    return np.asarray(visible)


def _is_one_hot(planes: Sequence[Array], brightest: Array) -> bool:
    if brightest.max() != 1:
        return False
    counts = [int(np.count_nonzero(plane)) for plane in planes]
    return sum(map(bool, counts)) > 1 and sum(counts) == np.count_nonzero(brightest)


def _one_blurred_colour(planes: Sequence[Array], brightest: Array) -> Array:
    """How strongly each pixel has the one colour that was drawn."""
    if is_photographic(brightest, graded=True):
        raise InputError(NOT_A_MASK)
    if brightest.min() >= NOISE_LEVELS:  # Nothing is black, so the background has a colour too.
        planes = [cv2.absdiff(plane, np.full_like(plane, np.median(border_values(plane)))) for plane in planes]
        brightest = np.maximum.reduce(planes)
    half = max(brightest.max() // 2, NOISE_LEVELS // 2)
    red, green, blue = (plane > half for plane in planes)
    hues = (red * 4 + green * 2 + blue).astype(np.uint8)
    flat_pixels = np.bincount(hues[is_flat(hues, 0)], minlength=8)[1:]  # Of each hue but black.
    if (flat_pixels > PLATEAU_PIXELS).sum() > 1:
        raise InputError(
            "it holds several colours with blurred edges. If it is a mask of several classes, save it as a sharp PNG. "
            "If it is an image, give the masks in its place."
        )
    return brightest
