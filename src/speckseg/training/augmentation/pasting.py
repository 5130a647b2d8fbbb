"""Make small lesions out of large ones: shrink a lesion of one patch, and blend it into another."""

import cv2
import numpy as np

from speckseg.config.plan import Plan
from speckseg.core.arrays import Array
from speckseg.preprocessing.resampling import resize
from speckseg.training.augmentation.samples import Stack
from speckseg.training.losses.lesion_dice import lesion_contours

_DIAMETER_SHARES = (0.04, 0.16)  # Of the patch's side.
_MARGIN_SHARE = 0.5
_SMALLEST_PX = 4
_PLACES_TRIED = 8


def paste_lesions(stack: Stack, plan: Plan, random: np.random.Generator) -> None:
    """`paste_share` of the 2D patches receive a lesion."""
    share = plan.augmentation.paste_share
    if not share:
        return
    patches = list(zip(stack.images, stack.covers, strict=True))
    donors = [(image, cover, box) for image, cover in patches if (box := _box(cover))]
    for image, cover in patches:
        if donors and random.random() < share:
            _paste(image, cover, *donors[random.integers(len(donors))], random)


def _paste(
    image: Array, cover: Array, donor: Array, donor_cover: Array, box: tuple[slice, slice], random: np.random.Generator
) -> None:
    wanted_px = min(image.shape[1:]) * np.exp(random.uniform(*np.log(_DIAMETER_SHARES)))
    diameter_px = np.sqrt(donor_cover[:-1, *box].sum() * 4 / np.pi)
    factor = min(1, max(_SMALLEST_PX, wanted_px) / diameter_px)
    piece = _shrunk(donor[:, *box], factor)
    piece_cover = _shrunk(donor_cover[:, *box], factor)
    opacity = _opacity(piece_cover[:-1].sum(axis=0))
    _blend(image, cover, piece, piece_cover, opacity, random)
    # Healthy tissue pasted likewise keeps the network from learning that a seam is a lesion.
    if place := _free_place(donor, donor_cover, opacity.shape, random):
        _blend(image, cover, donor[:, *place].copy(), np.zeros_like(piece_cover), opacity, random)


def _box(cover: Array) -> tuple[slice, slice] | None:
    """Around the largest lesion, with a margin."""
    contours = lesion_contours(cover[:-1].sum(axis=0))
    if not contours:
        return None
    largest = max(contours, key=cv2.contourArea)
    left, top, width, height = cv2.boundingRect(largest)
    area = cv2.contourArea(largest)
    margin = round(_MARGIN_SHARE * area**0.5) + 2
    return slice(max(0, top - margin), top + height + margin), slice(max(0, left - margin), left + width + margin)


def _shrunk(planes: Array, factor: float) -> Array:
    height, width = (max(1, round(side * factor)) for side in planes.shape[1:])
    return resize(planes, (len(planes), height, width))


def _opacity(lesion: Array) -> Array:
    """1 on the lesion, fading to 0 over the margin and at the piece's edge."""
    fade_px = max(1, _MARGIN_SHARE * float(lesion.sum()) ** 0.5)
    away_px = cv2.distanceTransform((lesion < 0.5).astype(np.uint8), cv2.DIST_L2, 3)
    inset_px = cv2.distanceTransform(np.pad(np.ones(lesion.shape, np.uint8), 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    return np.asarray(np.maximum(lesion, np.minimum(fade_px - away_px, inset_px).clip(0, fade_px) / fade_px))


def _free_place(
    image: Array, cover: Array, shape: tuple[int, ...], random: np.random.Generator
) -> tuple[slice, slice] | None:
    """A box that holds nothing marked and is not blank."""
    if (room := np.subtract(image.shape[1:], shape)).min() < 0:
        return None
    for top, left in random.integers(room + 1, size=(_PLACES_TRIED, 2)).tolist():
        place = slice(top, top + shape[0]), slice(left, left + shape[1])
        if not cover[:, *place].any() and (np.abs(np.diff(image[0, *place])) > 1e-3).mean() > 0.8:
            return place
    return None


def _blend(
    image: Array, cover: Array, piece: Array, piece_cover: Array, opacity: Array, random: np.random.Generator
) -> None:
    if not (place := _free_place(image, cover, opacity.shape, random)):
        return
    under = image[:, *place]
    rim = opacity * (1 - opacity) + 1e-6
    piece += ((under - piece) * rim).sum(axis=(1, 2), keepdims=True) / rim.sum()
    under += opacity * (piece - under)
    cover[:, *place] = piece_cover * opacity
