"""Approved masks as ordinary files, and the record by which `train` finds them."""

import os
import shutil
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.image import Image
from speckseg.core.storage import atomic, file_digest
from speckseg.data.cases import Case, safe_file_name
from speckseg.data.labels.case_classes import read_masks
from speckseg.data.labels.meaning import IGNORED, Labels
from speckseg.data.layouts.approved import ApprovedMask, ApprovedMasks, case_key, path_key
from speckseg.data.masks.colours import COLOUR_FLAG
from speckseg.data.masks.values import Mask
from speckseg.io.files import extension, is_dicom, is_lossy, write_image
from speckseg.io.single_slices import as_planar_image_on
from speckseg.labelling.classes import Classes
from speckseg.labelling.marks import Mark, class_map
from speckseg.labelling.storage.mask_places import WRITTEN_EXTENSIONS, place_in_layout
from speckseg.labelling.versions import Version

_MASKS_FOLDER = "masks"
_ORIGINALS_FOLDER = "originals"


class MaskFiles:
    """It keeps `cases` up to date with where their masks are."""

    def __init__(self, source: Path, workspace: Path, cases: list[Case]) -> None:
        self._source = source
        self._workspace = workspace
        self._cases = cases
        self._lock = threading.Lock()

    def look_again(self, number: int) -> Case:
        """The case, without its mask if that has been deleted since the start."""
        case = self._cases[number]
        if case.mask and extension(case.mask) and case.mask.parent.is_dir() and not case.mask.exists():
            self._cases[number] = replace(case, mask=None, further_masks=())
        return self._cases[number]

    def write(self, number: int, image: Image, version: Version, classes: Classes) -> None:
        with self._lock:
            case = self._cases[number]
            key = case_key(case, self._workspace)
            approved = ApprovedMasks.read(self._workspace)
            earlier = approved.masks.get(key)
            replaces = earlier.replaces if earlier else None
            values = class_map(version.accepted, image.grid)
            if mask := self._rewritable(case, image):
                path = mask.path
                values = _changed_values(mask, values, classes.labels)
                if not earlier:
                    self._keep_original(path)
            else:
                path = self._new_place(case, image)
                values = classes.labels.mask_values(values)
                superseded = case.mask or case.prompt_file
                replaces = path_key(superseded, self._workspace) if superseded else None
            write_image(image.like(values), path)
            self._cases[number] = replace(case, mask=path, further_masks=())
            approved.masks[key] = self._entry(self._cases[number], version, replaces)
            approved.class_names = classes.names_by_value
            approved.write(self._workspace)

    def withdraw(self, number: int) -> None:
        """Delete a mask whose first approval is undone. Its lesions stay among the versions."""
        with self._lock:
            case = self._cases[number]
            approved = ApprovedMasks.read(self._workspace)
            if case.mask:
                case.mask.unlink(missing_ok=True)
            self._cases[number] = replace(case, mask=None)
            approved.masks.pop(case_key(case, self._workspace), None)
            approved.write(self._workspace)

    def note_classes(self, classes: Classes) -> None:
        with self._lock:
            approved = ApprovedMasks.read(self._workspace)
            approved.class_names = classes.names_by_value
            approved.write(self._workspace)

    def _rewritable(self, case: Case, image: Image) -> Mask | None:
        """The case's mask, if it is a plain file of its own on the image's grid, in a format that keeps its values."""
        path = case.mask
        if path is None or case.further_masks or extension(path) not in WRITTEN_EXTENSIONS or not path.is_file():
            return None
        is_shared = sum(other.mask == path for other in self._cases) > 1
        if is_shared or is_lossy(path) or not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
            return None
        (mask,) = read_masks([path], case.first_image)
        if not isinstance(mask, Mask):
            return None
        mask = replace(mask, image=as_planar_image_on(mask.image, image.grid))
        return mask if mask.image.grid.matches(image.grid) else None

    def _keep_original(self, path: Path) -> None:
        with atomic(self._workspace / _ORIGINALS_FOLDER / file_digest(path)[:12] / path.name, durable=True) as copy:
            shutil.copyfile(path, copy)

    def _new_place(self, case: Case, image: Image) -> Path:
        ending = _usual_extension(case, image)
        others = [other for other in self._cases if other is not case and not self._is_kept_here(other)]
        is_ordinary = case.mask is None and not case.first_image.is_relative_to(self._workspace)
        path = place_in_layout(self._source, case, others, ending) if is_ordinary else None
        if path and os.access(next(folder for folder in path.parents if folder.exists()), os.W_OK):
            return path
        folder = self._workspace / _MASKS_FOLDER
        names = (safe_file_name(case.name) + (f"_{count}" if count else "") for count in range(len(self._cases) + 2))
        return next(path for path in (folder / (name + ending) for name in names) if not path.exists())

    def _is_kept_here(self, case: Case) -> bool:
        return case.mask is not None and case.mask.is_relative_to(self._workspace)

    def _entry(self, case: Case, version: Version, replaces: str | None) -> ApprovedMask:
        assert case.mask is not None
        return ApprovedMask(
            case=case.name,
            images={channel: path_key(path, self._workspace) for channel, path in case.images.items()},
            mask=path_key(case.mask, self._workspace),
            replaces=replaces,
            approved_at=version.made_at,
            began_as_prediction=_began_as_prediction(version.marks, version.score is not None),
            lesions_by_origin=Counter(mark.origin for mark in version.accepted),
        )


def _began_as_prediction(marks: Sequence[Mark], had_draft: bool) -> bool:
    """An empty mask that confirms an empty draft began as one too."""
    return any(mark.origin == "model" for mark in marks) or (had_draft and not marks)


def _usual_extension(case: Case, image: Image) -> str:
    if image.affine is None:
        return ".png"
    own = extension(case.first_image)
    return own if own in WRITTEN_EXTENSIONS and not is_dicom(case.first_image) else ".nii.gz"


def _changed_values(mask: Mask, classes: Array, labels: Labels) -> Array:
    """The mask's values, changed only where the class has. Organs, lesion numbers and ignored voxels stay."""
    class_values = np.array([0, *(entry.values[0] for entry in labels.classes)])
    if mask.graded or mask.stained or class_values.max() >= COLOUR_FLAG:
        return labels.mask_values(classes)
    before = labels.class_map(mask)
    values = mask.image.upright()[0].astype(
        np.min_scalar_type(int(max(class_values.max(), *mask.values, 0))), order="C"
    )
    if values.all():  # Its background is not 0.
        class_values[0] = np.median(values[before == 0]) if (before == 0).any() else 0
    differing = np.flatnonzero(classes != before)
    changed = differing[(before.take(differing) != IGNORED) | (classes.take(differing) > 0)]
    values.put(changed, class_values[classes.take(changed)])
    return np.asarray(values)
