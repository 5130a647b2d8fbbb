"""Masks that come as one file for each class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.data.cases import Case
from speckseg.data.labels.alignment import AnyMask, classes_on, read_any_mask
from speckseg.data.labels.mask_facts import MaskFacts, ValueSurvey
from speckseg.data.labels.meaning import IGNORED, LabelClass, Labels
from speckseg.data.masks.colours import NOT_A_MASK
from speckseg.data.masks.entries import split_entry
from speckseg.data.masks.exif_turns import turned_like
from speckseg.data.masks.values import Mask, values_text
from speckseg.io.segments import Segment, Segmentation, painted

_SAME_THING_DICE = 0.4
"""A lesion within its organ stays below this, and two readers seldom do."""


@dataclass(frozen=True, eq=False)
class ClassFile(Segmentation):
    """One segment, whose file is read only if its class is asked for."""

    image_path: Path | None


def read_class_file(path: Path, name: str, image_path: Path | None) -> ClassFile:
    segment = Segment(name, 0, partial(_voxels, path, image_path))
    return ClassFile(path, (segment,), None, image_path)


def read_one_class(path: Path, image_path: Path | None) -> tuple[AnyMask, Labels]:
    """The file behind a class's path, and the labels that take all that it marks for one class."""
    file, name = split_entry(path)
    mask = read_any_mask(file)
    if isinstance(mask, Mask):
        facts = MaskFacts.of(mask)
        if facts.photographic:
            raise InputError(f"{file}: {NOT_A_MASK}")
        held = values_text(mask.values) if facts.is_many_valued else None
        labels = ValueSurvey([facts]).two_valued_labels(str(name))
        mask = replace(mask, image=turned_like(mask.image, image_path))
    else:
        names = dict.fromkeys(segment.name for segment in mask.segments)
        held = ", ".join(names) if len(names) > 1 else None
        labels = Labels(classes=(LabelClass(name=str(name), values=(1,)),), rule="two-valued")
    if held:
        raise InputError(
            f"{file}: it stands for the one class '{name}', and holds several ({held}). To read those, list such files "
            "in a CSV's column 'mask'."
        )
    return mask, labels


def joined_class_files(
    grid: Grid, grid_path: Path, files: Sequence[ClassFile], labels: Labels, case: Case | None
) -> Array:
    """The upright class map. Where classes overlap, the smaller wins."""
    layers = {}
    for file in files:
        if number := labels.segment_class(file.segments[0].name, 0):
            layers[file] = number, _voxels(file.path, file.image_path, grid, grid_path, case)
    marked = {file: layer for file, layer in layers.items() if layer[0] != IGNORED}
    classes = painted(grid, marked.values())
    is_overlapping = np.count_nonzero(classes) < sum(len(voxels) for _, voxels in marked.values())
    if is_overlapping and not labels.may_overlap:
        _require_no_second_reader({file: voxels for file, (_, voxels) in marked.items()})
    flat = classes.ravel()
    for _, voxels in (layer for layer in layers.values() if layer[0] == IGNORED):
        flat[voxels[flat[voxels] == 0]] = IGNORED
    return classes


def _voxels(
    path: Path, image_path: Path | None, grid: Grid, grid_path: Path | None = None, case: Case | None = None
) -> Array:
    mask, labels = read_one_class(path, image_path)
    return np.flatnonzero(classes_on(grid, grid_path or path, mask, labels, case))


def _require_no_second_reader(voxels: dict[ClassFile, Array]) -> None:
    for first, second in combinations(voxels, 2):
        smaller, larger = sorted((voxels[first], voxels[second]), key=len)
        needed = _SAME_THING_DICE * (len(smaller) + len(larger)) / 2
        if len(smaller) > needed and np.isin(smaller, larger, assume_unique=True).sum() > needed:
            names = [file.segments[0].name for file in (first, second)]
            raise InputError(
                f"{first.path.parent} and {second.path.parent} outline much the same, as two readers would. Pick one, "
                f"as in --label '{names[0]}'. If they are two classes, give each with a --label."
            )
