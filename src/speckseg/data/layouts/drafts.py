"""Masks in a prediction folder. One that a person has changed is truth, and an untouched one is a draft."""

import functools
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from speckseg.core.errors import InputError
from speckseg.core.ownership import OutputFolder
from speckseg.data.cases import Dataset
from speckseg.data.layouts.predictions import MANIFEST_FILE
from speckseg.data.names import parse_name
from speckseg.io.files import extension, files_behind, image_digest, read_image


class PredictionFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._output = OutputFolder(folder)
        try:
            entries = json.loads((folder / MANIFEST_FILE).read_bytes())["masks"]
            self.images = {name: (folder / entry["source"]).resolve() for name, entry in entries.items()}
            """The image of each mask."""
            self._voxels = {name: _lesion_voxels(entry["lesions"]) for name, entry in entries.items()}
        except ValueError, KeyError, TypeError, AttributeError:  # Another tool's file of that name.
            self.images, self._voxels = {}, {}

    def is_untouched(self, mask: Path) -> bool:
        name = mask.relative_to(self.folder).as_posix()
        if self._output.has_written(name):
            return all(self._output.sources(file.relative_to(self.folder).as_posix()) for file in _local_files(mask))
        if name not in self._voxels:
            return False
        # An older release wrote it, or the folder was copied without its hidden record.
        if self._voxels[name] is None:
            return True
        try:
            marked = read_image(mask, palette_indices=True).upright().any(axis=0)
        except InputError:  # Reading it as a mask will name the cause.
            return False
        return bool(np.count_nonzero(marked) == self._voxels[name])

    def is_made_from(self, name: str, image: Path) -> bool:
        """False if another image has taken the place of the one that was predicted."""
        return not self._output.has_written(name) or image_digest(image) in self._output.sources(name, True)


def _lesion_voxels(lesions: Sequence[dict[str, int]] | None) -> int | None:
    """None for a prediction that did not finish."""
    return None if lesions is None else sum(lesion["voxels"] for lesion in lesions)


def _local_files(mask: Path) -> list[Path]:
    return [file for file in files_behind(mask) if file.parent == mask.parent]


def masks_among_predictions(root: Path, folders: Sequence[Path]) -> list[Path]:
    """The files of the prediction folders that are named as folders of masks."""
    mask_folders = [folder for folder in folders if parse_name(folder / "any.png", root).in_mask_folder]
    return [path for folder in mask_folders for path in sorted(folder.glob("[!.]*")) if extension(path)]


def with_predicted_masks(dataset: Dataset, folders: Sequence[Path]) -> Dataset:
    """Give each case without a mask the one that was predicted for its image, preferring a corrected one."""
    predicted = defaultdict(list)
    for folder in map(PredictionFolder, folders):
        for name, image in folder.images.items():
            if (folder.folder / name).is_file():
                predicted[image].append((folder, name))
    if not predicted:
        return dataset
    cases, problems = [], []
    for case in dataset.cases:
        if case.mask:
            cases.append(case)
            continue
        untouched, corrected = [], []
        for image in case.images.values():
            for folder, name in predicted.get(image.resolve(), ()):
                if folder.is_untouched(folder.folder / name):
                    untouched.append(folder.folder / name)
                elif folder.is_made_from(name, image):
                    corrected.append(folder.folder / name)
        if len(corrected) > 1:
            problems.append(f"{case.first_image}: {corrected[0]} and {corrected[1]} both correct it. Keep one.")
        candidates = corrected if case.is_presumed_healthy else corrected + untouched
        cases.append(replace(case, mask=next(iter(candidates), None)))
    return replace(dataset, cases=cases, stray_masks=dataset.stray_masks + problems)


def without_drafts(dataset: Dataset) -> Dataset:
    """Move the cases whose mask is an untouched prediction to `drafts`."""
    drafts = untouched_predictions([case.mask for case in dataset.cases if case.mask])
    cases = [case for case in dataset.cases if case.mask not in drafts]
    if drafts and not any(case.mask for case in cases):
        raise InputError(
            f"{min(drafts)}: like every mask here, it is a prediction that nobody has changed, and so no truth. "
            "Correct the masks, and copy those that are right as they are to a folder without predictions.json."
        )
    return replace(dataset, cases=cases, drafts=sorted(drafts))


def untouched_predictions(masks: Sequence[Path]) -> set[Path]:
    @functools.cache
    def home_of(folder: Path) -> PredictionFolder | None:
        # A video's masks and the probability maps lie up to two folders down.
        homes = [one for one in (folder, *folder.parents[:2]) if (one / MANIFEST_FILE).is_file()]
        return PredictionFolder(homes[0]) if homes else None

    real = {mask: mask.resolve() for mask in masks if mask.is_file()}
    return {mask for mask, path in real.items() if (home := home_of(path.parent)) and home.is_untouched(path)}


def draft_notes(drafts: Sequence[Path]) -> list[str]:
    if not drafts:
        return []
    return [
        f"{len(drafts)} case(s) are left out, as their masks are predictions that nobody has changed, such as "
        f"{drafts[0]}. Copy those that are right as they are to a folder without predictions.json."
    ]
