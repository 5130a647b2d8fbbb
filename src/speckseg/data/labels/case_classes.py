"""The masks of a case: one file or several, on the image as it is displayed."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.core.parallel import successes
from speckseg.data.annotations.drawing import Drawing, read_drawing
from speckseg.data.annotations.files import is_annotation
from speckseg.data.cases import Case
from speckseg.data.labels.alignment import AnyMask, classes_on, read_any_mask
from speckseg.data.labels.class_files import ClassFile, joined_class_files, read_class_file, read_one_class
from speckseg.data.labels.meaning import IGNORED, Labels
from speckseg.data.masks.entries import class_name_of, is_healthy_mask
from speckseg.data.masks.exif_turns import Placement, find_placement, judge_placements, orientation_of, turned_like
from speckseg.data.masks.values import Mask
from speckseg.io.orientation import UPRIGHT
from speckseg.io.segments import Segmentation

_MAX_SHARED_SHARE = 0.2
"""Separate lesions may touch. Two outlines that share more than this of the smaller one are of the same lesion."""


def read_masks(paths: Iterable[Path], image_path: Path | None) -> list[AnyMask]:
    return [read_case_mask(path, image_path) for path in paths]


def read_case_mask(path: Path, image_path: Path | None) -> AnyMask:
    """Whatever a mask's path may name: a file, an annotation, a file of one class, or a healthy image."""
    if is_healthy_mask(path):
        return Segmentation(path, (), None)
    if name := class_name_of(path):
        return read_class_file(path, name, image_path)
    if is_annotation(path):
        return read_drawing(path, image_path)
    mask = read_any_mask(path)
    return replace(mask, image=turned_like(mask.image, image_path)) if isinstance(mask, Mask) else mask


def joined_classes(
    grid: Grid, grid_path: Path, masks: Sequence[AnyMask], labels: Labels, case: Case | None = None
) -> Array:
    """The upright class map of files that each hold some of a case's lesions."""
    if class_files := [mask for mask in masks if isinstance(mask, ClassFile)]:
        return joined_class_files(grid, grid_path, class_files, labels, case)

    def classes_of(mask: AnyMask) -> Array:
        if isinstance(mask, Drawing):
            return mask.classes_on(grid, labels)
        return classes_on(grid, grid_path, mask, labels, case)

    classes = classes_of(masks[0])
    for position, mask in enumerate(masks[1:], 1):
        further = classes_of(mask)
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
        mask, meaning = read_case_mask(mask_path, None), labels
        if isinstance(mask, Drawing) and mask.sheet.size:
            return find_placement(mask.sheet.file, _is_lesion(mask.painted(mask.sheet.size, labels)), image_path)
        if isinstance(mask, ClassFile):
            mask, meaning = read_one_class(mask_path, None)
        if not isinstance(mask, Mask) or mask.image.affine is not None:
            return None
        return find_placement(mask.path, _is_lesion(meaning.class_map(mask)[0]), image_path)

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
    masks = read_masks(case.masks, case.first_image)
    return joined_classes(grid, case.first_image, masks, labels, case)
