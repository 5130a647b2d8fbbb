"""What a person has confirmed, as a data set that only the training's process reads.

Its masks hold class numbers, and the next number where nobody has looked. They lie in a hidden folder for the length of
one training, so no other command can take a partly labelled mask for a whole one.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.boxes import box_between
from speckseg.core.errors import raise_problems
from speckseg.core.grid import Grid
from speckseg.core.parallel import successes
from speckseg.data.cases import Case
from speckseg.data.channels import read_case_image
from speckseg.data.labels.case_classes import read_case_classes
from speckseg.data.labels.meaning import IGNORED, Labels
from speckseg.data.layouts.table import write_table
from speckseg.data.patients.duplicates import Thumbnail, thumbnail
from speckseg.data.splits import with_groups
from speckseg.io.files import write_image
from speckseg.labelling.loop.random_order import lot_of
from speckseg.labelling.marks import Mark, in_state, points_of, undecided, voxels_of
from speckseg.labelling.storage.store import Store
from speckseg.labelling.versions import Version

_RIM_VOXELS = 3
_FEWEST_CASES_TO_VALIDATE = 10
_VALIDATION_SHARE = 0.2
_MOST_VALIDATION_CASES = 50


@dataclass(frozen=True, eq=False)
class _Exported:
    case: Case
    is_whole: bool
    content_hash: str
    thumbnail: Thumbnail


def write_training_set(
    folder: Path, cases: Mapping[str, Case], store: Store, labels: Labels, seen: Collection[str], problems: list[str]
) -> Path:
    """Returns its table. `seen` are the hashes of the images that the model to be fine-tuned has learnt from.

    A case with a mask trains as it was last approved. One that cannot be read is left out, and adds to `problems`.
    """
    heads = store.heads()
    keys = [key for key, case in cases.items() if case.mask or (key in heads and heads[key].has_work)]
    keys = [key for key in keys if cases[key].split != "test"]

    def export(key: str) -> _Exported:
        case = cases[key]
        image = read_case_image(case)
        if case.mask:
            classes = read_case_classes(case, labels, image.grid)
        else:
            version = store.head(key).version
            candidates = store.draft(key, version.draft).marks if version.draft else ()
            classes = partial_class_map(version, candidates, image.grid)
        classes[classes == IGNORED] = len(labels.classes) + 1
        path = folder / f"{lot_of(key).hex()[:16]}{'.png' if image.affine is None else '.nii.gz'}"
        write_image(image.like(classes), path)
        listed = replace(case, mask=path, further_masks=(), fold=None)
        return _Exported(listed, bool(case.mask), image.content_hash(), thumbnail(image))

    exported = [one for _, one in successes(export, keys, problems)]
    if not exported:
        raise_problems(problems or ["Every labelled case is a test case, and those never train."])
    table = folder / "cases.csv"
    write_table(table, _with_sides(exported, seen))
    return table


def partial_class_map(version: Version, candidates: Sequence[Mark], grid: Grid) -> Array:
    """Background is what was rejected, what was marked as complete, and a rim around each finished outline."""
    classes = np.full(grid.shape, IGNORED, np.uint8)
    for low, past in version.complete:
        classes[box_between(np.array(low), np.array(past))] = 0
    for mark in version.accepted:
        if mark.origin != "drawing" or grid.dims == 2:  # A drawing in a volume may lack its other slices.
            _clear_around(mark, classes, grid)
    classes.put(voxels_of(undecided(in_state("proposed", candidates), version.marks)), IGNORED)
    classes.put(voxels_of(in_state("rejected", version.marks)), 0)
    for mark in version.accepted:
        classes.put(mark.voxels, mark.class_number)
    return classes


def _clear_around(mark: Mark, classes: Array, grid: Grid) -> None:
    from scipy import ndimage

    points = points_of(mark.voxels, grid.shape)
    low = np.maximum(points.min(axis=0) - _RIM_VOXELS, 0)
    around = classes[box_between(low, points.max(axis=0) + _RIM_VOXELS + 1)]
    is_outside = np.ones(around.shape, bool)
    is_outside[tuple((points - low).T)] = False
    steps = np.minimum(np.divide(grid.spacing, grid.finest_spacing), _RIM_VOXELS)
    around[np.asarray(ndimage.distance_transform_edt(is_outside, steps)) <= _RIM_VOXELS] = 0


def _with_sides(exported: Sequence[_Exported], seen: Collection[str]) -> list[Case]:
    """A patient validates only if all their masks are whole, and no earlier model of this line has learnt from them."""
    grouped = with_groups([one.case for one in exported], [one.thumbnail for one in exported])
    patients = defaultdict(list)
    for case, one in zip(grouped, exported, strict=True):
        patients[case.group or case.name].append(replace(one, case=case))
    fit = [name for name, own in patients.items() if all(one.is_whole and one.content_hash not in seen for one in own)]
    # The data's own validation cases never train, whether or not they are fit to validate.
    reserved = {name for name, own in patients.items() if any(one.case.split == "val" for one in own)}
    if len(reserved) == len(patients):
        raise_problems(["Every labelled case is a validation case, and those never train. Label a training case."])
    held_out = reserved.intersection(fit)
    whole_count = sum(one.is_whole for one in exported)
    if not held_out and whole_count >= _FEWEST_CASES_TO_VALIDATE:
        room = min(round(_VALIDATION_SHARE * whole_count), _MOST_VALIDATION_CASES)
        for name in sorted(fit, key=lot_of):
            if len(patients[name]) <= room:
                held_out.add(name)
                room -= len(patients[name])
    sides = dict.fromkeys(patients.keys() - reserved, "train") | dict.fromkeys(held_out, "val")
    cases = [replace(one.case, split=sides[name]) for name, own in patients.items() if name in sides for one in own]
    # Of several patients without a validation case, training would hold some out by itself.
    return cases if held_out else [replace(case, group="of all", group_is_inferred=False) for case in cases]
