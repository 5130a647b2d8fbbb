"""Masks of images that an EXIF tag turns. Tools draw on the image as displayed, or on its stored pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.image import Image
from speckseg.data.channels import without_alpha
from speckseg.io.files import read_image, stored_orientation
from speckseg.io.orientation import UPRIGHT, as_displayed, is_transposed

_WORKING_SIDE_PX = 1024
_RING = np.ones((7, 7), np.uint8)
_CLEAR_RATIO = 2
_DECISIVE_RATIO = 6
_MIN_STORED_SHARE = 0.25
_NOISE_CONTRAST = 0.1


@dataclass(frozen=True)
class Placement:
    """The evidence on where one mask of a turned image lies."""

    mask: Path
    image: Path
    orientation: int
    shape_tells: bool
    stored_odds: float
    """How many times better the mask fits the stored pixels than the displayed ones."""

    @property
    def seems_stored(self) -> bool:
        return self.stored_odds >= _CLEAR_RATIO

    @property
    def seems_displayed(self) -> bool:
        return self.stored_odds <= 1 / _CLEAR_RATIO


def orientation_of(image_path: Path | None) -> int:
    """An image that has gone, as the source of a prediction may have, turns nothing."""
    return stored_orientation(image_path) if image_path and image_path.is_file() else UPRIGHT


def turned_like(layer: Image, image_path: Path | None) -> Image:
    """A mask or map as its image is displayed, if its shape shows that it lies on the stored pixels."""
    height, width = layer.array.shape[:2]
    if image_path is None or layer.affine is not None or height == width:
        return layer
    orientation = orientation_of(image_path)
    if not is_transposed(orientation) or read_image(image_path).array.shape[:2] != (width, height):
        return layer
    return replace(layer, array=as_displayed(layer.array, orientation))


def find_placement(mask_path: Path, lesions: Array, image_path: Path) -> Placement | None:
    """`lesions` is the mask as its file shows it. None if that has a tag too, is empty, or fits in no way."""
    if stored_orientation(mask_path) != UPRIGHT or not lesions.any():
        return None
    orientation = stored_orientation(image_path)
    image = without_alpha(read_image(image_path)).array
    turned = as_displayed(lesions, orientation)
    fits_displayed, fits_stored = (candidate.shape == image.shape[:2] for candidate in (lesions, turned))
    if fits_displayed and fits_stored:
        odds = _edge_contrast(image, turned) / _edge_contrast(image, lesions)
        return Placement(mask_path, image_path, orientation, False, odds)
    if fits_displayed or fits_stored:
        return Placement(mask_path, image_path, orientation, True, np.inf if fits_stored else 0)
    return None


def judge_placements(placements: Sequence[Placement], problems: list[str]) -> list[str]:
    """The notes. Masks that have the displayed shape and yet seem to lie on the stored pixels add to `problems`."""
    stored_count = sum(placement.seems_stored for placement in placements)
    displayed_count = sum(placement.seems_displayed for placement in placements)
    # One tool has usually drawn all the masks, so the clear ones speak for the rest.
    tool_ignores_tag = stored_count > _MIN_STORED_SHARE * (stored_count + displayed_count)
    turned, unsure = [], []
    for placement in placements:
        if placement.seems_displayed:
            continue
        if placement.shape_tells:
            turned.append(placement)
        elif tool_ignores_tag or placement.stored_odds >= _DECISIVE_RATIO:
            problems.append(
                f"{placement.mask}: {placement.image} is turned by its EXIF orientation ({placement.orientation}), and "
                "this mask seems to lie on the pixels as stored. Turn the mask to fit the image as displayed, or "
                "remove the image's tag. If it fits already, save the image upright, without the tag."
            )
        elif placement.seems_stored or not displayed_count:
            unsure.append(placement)
    notes = []
    if turned:
        notes.append(
            f"{len(turned)} masks have the shape of their image's stored pixels, and are turned by its EXIF "
            f"orientation, such as {turned[0].mask}."
        )
    if unsure:
        notes.append(
            f"{len(unsure)} masks belong to images with an EXIF orientation, such as {unsure[0].image}. They are "
            "taken to fit the image as displayed, though its content does not confirm that. Check their outlines."
        )
    return notes


def _edge_contrast(image: Array, lesions: Array) -> float:
    """How much the image differs across the outline, in units of its variation on either side."""
    step = max(1, max(lesions.shape) // _WORKING_SIDE_PX)
    inside = np.ascontiguousarray(lesions[::step, ::step], np.uint8)
    pixels = np.atleast_3d(image)[::step, ::step]
    inner = pixels[inside > cv2.erode(inside, _RING)].astype(float)
    outer = pixels[cv2.dilate(inside, _RING) > inside].astype(float)
    if not (len(inner) and len(outer)):
        return _NOISE_CONTRAST
    difference = np.linalg.norm(inner.mean(axis=0) - outer.mean(axis=0))
    spread = np.sqrt(inner.var(axis=0).sum() + outer.var(axis=0).sum() + 1e-12)
    return float(difference / spread + _NOISE_CONTRAST)
