"""The masks of a case: one file or several, on the image as it is displayed."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.core.parallel import successes
from speckseg.data.cases import Case
from speckseg.data.labels.alignment import AnyMask, classes_on, read_any_mask
from speckseg.data.labels.meaning import IGNORED, Labels
from speckseg.data.masks.entries import is_healthy_mask
from speckseg.data.masks.exif_turns import Placement, find_placement, judge_placements, orientation_of, turned_like
from speckseg.data.masks.values import Mask
from speckseg.io.orientation import UPRIGHT
from speckseg.io.segments import Segmentation

_MAX_SHARED_SHARE = 0.2
"""Separate lesions may touch. Two outlines that share more than this of the smaller one are of the same lesion."""


def read_masks(paths: Iterable[Path], image_path: Path | None) -> list[AnyMask]:
    masks = (Segmentation(path, (), None) if is_healthy_mask(path) else read_any_mask(path) for path in paths)
    return [
        replace(mask, image=turned_like(mask.image, image_path)) if isinstance(mask, Mask) else mask for mask in masks
    ]


def joined_classes(
    grid: Grid, grid_path: Path, masks: Sequence[AnyMask], labels: Labels, case: Case | None = None
) -> Array:
    """The upright class map of files that each hold some of a case's lesions."""
    classes = classes_on(grid, grid_path, masks[0], labels, case)
    for position, mask in enumerate(masks[1:], 1):
        further = classes_on(grid, grid_path, mask, labels, case)
        if _share_a_lesion(_is_lesion(classes), _is_lesion(further)):
            earlier = " or ".join(str(other.path) for other in masks[:position])
            raise InputError(
                f"{mask.path}: it outlines the same lesion as {earlier}, as a second reader would, so they are not "
                "joined. Keep one of them, save their consensus, or name the one to use in a CSV."
            )
        classes = np.where(_is_lesion(classes) | (further == 0), classes, further)
    return classes


def exif_notes(pairs: Iterable[tuple[Path, Path | None]], labels: Labels, problems: list[str]) -> list[str]:
    """Check where masks lie whose images have an EXIF turn. A pair is a mask and its image."""

    def place(pair: tuple[Path, Path | None]) -> Placement | None:
        mask_path, image_path = pair
        if image_path is None or orientation_of(image_path) == UPRIGHT:
            return None
        mask = read_any_mask(mask_path)
        if not isinstance(mask, Mask) or mask.image.affine is not None:
            return None
        return find_placement(mask_path, _is_lesion(labels.class_map(mask)[0]), image_path)

    # A file that cannot be read is named where it is used.
    return judge_placements([placement for _, placement in successes(place, pairs, []) if placement], problems)


def _is_lesion(classes: Array) -> Array:
    return np.asarray((classes > 0) & (classes != IGNORED))


def _share_a_lesion(first: Array, second: Array) -> bool:
    from scipy import ndimage

    shared = first & second
    if not shared.any():
        return False
    for lesions in (first, second):
        owners, _ = ndimage.label(lesions, np.ones((3, 3, 3)))
        sizes = np.bincount(owners[lesions])
        if (np.bincount(owners[shared], minlength=len(sizes)) > _MAX_SHARED_SHARE * sizes).any():
            return True
    return False


def read_case_classes(case: Case, labels: Labels, grid: Grid) -> Array:
    """The case's upright class map. `grid` is its image's."""
    if case.mask is None:
        raise InputError(
            f"{case.first_image}: it has no mask. Add one (empty for a healthy case), or remove the image."
        )
    masks = read_masks([case.mask, *case.further_masks], case.first_image)
    return joined_classes(grid, case.first_image, masks, labels, case)
