"""What `speckseg label` leaves in a data set: which masks a person approved, and that the other images await theirs."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field

from speckseg.core.errors import InputError
from speckseg.core.storage import write_json
from speckseg.data.cases import Case, Dataset
from speckseg.data.layouts.drafts import untouched_predictions
from speckseg.data.names import folded
from speckseg.io.files import extension, is_dicom
from speckseg.io.video import is_video
from speckseg.io.walk import APPROVED_FILE

_WORKSPACE_FOLDER = "speckseg-labelling"


class ApprovedMask(BaseModel):
    """Paths lead from the folder that holds the workspace."""

    case: str
    images: dict[str, str] = Field(min_length=1)
    mask: str
    replaces: str | None = None
    """The data set's own mask, if that could not be written and still lies there."""
    approved_at: str
    began_as_prediction: bool
    lesions_by_origin: dict[str, int]


class ApprovedMasks(BaseModel):
    format_version: Literal[1] = 1
    class_names: dict[int, str] = {}
    masks: dict[str, ApprovedMask] = {}
    """By `case_key`."""

    @classmethod
    def read(cls, workspace: Path) -> Self:
        path = workspace / APPROVED_FILE
        try:
            return cls.model_validate(json.loads(path.read_bytes())) if path.is_file() else cls()
        except ValueError:
            raise InputError(f"{path}: damaged, or of a newer speckseg. Restore it, or upgrade.") from None

    def write(self, workspace: Path) -> None:
        write_json(workspace / APPROVED_FILE, self.model_dump())


def is_listing(source: Path) -> bool:
    """Whether it is a table or an annotation file, and not a folder, an image or a video."""
    return source.is_file() and not (extension(source) or is_dicom(source) or is_video(source))


def workspace_of(source: Path) -> Path:
    """Each table has its own, since two tables may list one image with the masks of different tasks."""
    if is_listing(source):
        return source.with_name(f"{_WORKSPACE_FOLDER}-{source.stem}")
    return (source if source.is_dir() else source.parent) / _WORKSPACE_FOLDER


def create_workspace(workspace: Path) -> None:
    """Its first file keeps the others from being taken for images of the data set."""
    try:
        if not (workspace / APPROVED_FILE).exists():
            ApprovedMasks().write(workspace)
    except OSError as error:
        raise InputError(
            f"{workspace}: the labels cannot be kept here ({error.strerror}). Copy the data to a folder that you can "
            "write to, or list its images in a CSV there."
        ) from None


def path_key(path: Path, workspace: Path) -> str:
    """The path as a workspace stores it. Links are not followed, so it survives moving the data set."""
    return Path(os.path.relpath(path, workspace.parent)).as_posix()


def case_key(case: Case, workspace: Path) -> str:
    """A case's name may change when images are added, and this does not."""
    return min(path_key(path, workspace) for path in case.images.values())


def with_approved_masks(dataset: Dataset, folders_not_entered: Iterable[Path] = ()) -> Dataset:
    """Give the cases the masks that were approved in this data set, or in a folder above or within it."""
    own = workspace_of(dataset.source)
    above = () if is_listing(dataset.source) else _plain(own).parents[:0:-1]
    workspaces = [folder / _WORKSPACE_FOLDER for folder in above]
    workspaces += [folder for folder in folders_not_entered if folder.name == _WORKSPACE_FOLDER and folder != own]
    for workspace in (*workspaces, own):
        if os.path.isfile(workspace / APPROVED_FILE):  # noqa: PTH113 - A folder above may be closed to the user.
            dataset = _with_masks_of(workspace, dataset, adds_cases=workspace == own and dataset.source.is_dir())
    return dataset


def _with_masks_of(workspace: Path, dataset: Dataset, adds_cases: bool) -> Dataset:
    approved = ApprovedMasks.read(workspace)
    home = workspace.parent
    entries = [entry for entry in approved.masks.values() if (home / entry.mask).is_file()]
    entry_of = {_plain(home / image): entry for entry in entries for image in entry.images.values()}
    masks = {_plain(home / entry.mask) for entry in entries}
    cases, problems, placed = [], [], set()
    for case in dataset.cases:
        image = _plain(case.first_image) if case.images else None
        entry = entry_of.get(image) if image else None
        given = _plain(case.mask) if case.mask else None
        if entry is None:
            if image not in masks:
                cases.append(replace(case, mask=None) if given in masks else case)
        elif entry.mask not in placed:
            placed.add(entry.mask)
            is_known = given in masks or given == _plain(home / (entry.replaces or ""))
            if given and not is_known and not untouched_predictions([given]):
                problems.append(f"{case.first_image}: {case.mask} and {home / entry.mask} both label it. Keep one.")
            images = _images(entry, home) if len(entry.images) > len(case.images) else case.images
            cases.append(replace(case, images=images, mask=home / entry.mask, further_masks=()))
    if adds_cases:
        cases += _cases_apart([entry for entry in entries if entry.mask not in placed], home, cases)
    if not placed and len(cases) == len(dataset.cases):
        return dataset
    own_masks = tuple(f"{home / entry.mask}:" for entry in entries)
    return replace(
        dataset,
        cases=cases,
        stray_masks=[message for message in dataset.stray_masks if not message.startswith(own_masks)] + problems,
        class_names=dataset.class_names | approved.class_names,
        is_being_labelled=True,
    )


def _cases_apart(entries: Iterable[ApprovedMask], home: Path, found: Iterable[Case]) -> list[Case]:
    """Cases that the folder's layout does not show, such as a video's frames. Those of one folder stay together."""
    taken = {folded(case.name) for case in found}
    cases = []
    for entry in entries:
        name = entry.mask if folded(entry.case) in taken else entry.case
        case = Case(name, _images(entry, home), home / entry.mask)
        if all(path.is_file() for path in case.images.values()):
            cases.append(replace(case, group=f"of {case.first_image.parent.name}", group_is_inferred=True))
    return cases


def _images(entry: ApprovedMask, home: Path) -> dict[str, Path]:
    return {channel: home / image for channel, image in entry.images.items()}


def _plain(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))
