"""The masks that `measure` is given: where they are, what their values mean, and which images they lie on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError, raise_problems
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.core.parallel import ordered_map
from speckseg.data.cases import ONLY_CHANNEL, Alignment, Case, Dataset
from speckseg.data.channels import pick_channels, read_case_image
from speckseg.data.labels.alignment import common_grid
from speckseg.data.labels.case_classes import exif_notes, joined_classes, read_case_classes, read_masks
from speckseg.data.labels.meaning import Labels
from speckseg.data.labels.missing import settle_missing, with_presumed_mask
from speckseg.data.labels.notes import mask_notes
from speckseg.data.labels.survey import LabelSpecs, decide_labels, survey_masks
from speckseg.data.layouts.discovery import find_masks
from speckseg.data.layouts.drafts import PredictionFolder, untouched_predictions
from speckseg.data.layouts.predictions import MANIFEST_FILE
from speckseg.data.masks.values import Mask
from speckseg.inference.manifest import Manifest, read_manifest
from speckseg.inference.outputs import OVERLAY_FILE
from speckseg.io.files import extension, is_dicom, stem


@dataclass
class MeasuredMasks:
    cases: list[Case]
    """Each has a mask. Those with an image have only the channel whose intensities are measured."""
    labels: Labels
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def find_measured_masks(
    source: Path, label: LabelSpecs, ignore_label: LabelSpecs, channel: str | None, align: Alignment | None
) -> MeasuredMasks:
    """A data set, a prediction folder, a folder of masks alone, or one mask."""
    notes: list[str] = []
    is_one_mask = source.is_file() and bool(extension(source) or is_dicom(source))
    folder = source.parent if is_one_mask else source
    predicted = PredictionFolder(folder) if (folder / MANIFEST_FILE).is_file() else None
    names = [name for name in predicted.images if name == source.name or not is_one_mask] if predicted else []
    manifest = read_manifest(folder) if names else None
    if predicted and not (predicted.images or is_one_mask) and any(folder.glob(f"*/{OVERLAY_FILE}")):
        raise InputError(f"{source}: it holds only videos' results. Their lesions.csv and tracks.csv have the sizes.")
    if predicted and manifest:
        dataset = _predictions(predicted, manifest, names, notes)
    elif is_one_mask:
        dataset = Dataset(source, [Case(stem(source), {}, source)])
    else:
        dataset = find_masks(source)
        dataset.cases = list(map(with_presumed_mask, dataset.cases))
        notes += dataset.notes + _dataset_notes(dataset)

    failures = list(dataset.stray_masks)
    cases = [replace(case, align=align) for case in _with_one_channel(dataset, channel, failures)]
    masks = [(path, case.first_image if case.images else None) for case in cases for path in case.masks]
    survey = survey_masks([path for path, _ in masks], failures)
    cases = [case for case in cases if survey.unreadable.isdisjoint(case.masks)]
    if not cases:
        raise_problems(failures or [f"{source}: no masks were found."])
    if manifest and not (label or ignore_label or survey.segments):
        labels = manifest.labels
    else:
        labels = decide_labels(survey, label, ignore_label, dataset.class_names)
    settled = settle_missing(cases, labels, None, failures)
    if not settled.cases:
        raise_problems(failures)
    notes += settled.notes + mask_notes(survey, labels)
    if not manifest:
        misplaced: list[str] = []
        notes += exif_notes(masks, labels, misplaced)
        raise_problems(misplaced)
    return MeasuredMasks(settled.cases, labels, notes, failures)


def read_measured(case: Case, labels: Labels) -> tuple[Image, Array]:
    """The image and the upright class map. A mask without an image is its own picture, on its own grid."""
    if case.images:
        image = read_case_image(case)
        return image, read_case_classes(case, labels, image.grid)
    masks = read_masks(case.masks, None)
    grid = common_grid(masks, lambda: None, None)
    classes = joined_classes(grid, masks[0].path, masks, labels)
    picture = (classes > 0).view(np.uint8)
    return masks[0].image.like(picture) if isinstance(masks[0], Mask) else _image_on(grid, picture), classes


def _image_on(grid: Grid, upright: Array) -> Image:
    if not grid.is_planar:
        return Image(upright, grid.affine, in_mm=grid.in_mm)
    return Image(upright[0], plane_affine=grid.plane_affine, pixel_size_mm=grid.spacing[1:] if grid.in_mm else None)


def _predictions(predicted: PredictionFolder, manifest: Manifest, names: Sequence[str], notes: list[str]) -> Dataset:
    """The masks as they are now, corrected or not, each with its image if that is still the one that was predicted."""
    folder = predicted.folder
    class_names = {entry.values[0]: entry.name for entry in manifest.labels.classes}
    dataset = Dataset(folder, [], class_names=class_names)
    unfinished = [name for name in names if manifest.masks[name].lesions is None]
    dataset.stray_masks = [f"{folder / name}: its prediction did not finish. Predict it again." for name in unfinished]

    def as_case(name: str) -> Case:
        image = predicted.images[name]
        has_image = predicted.is_made_from(name, image) and (image.exists() or is_dicom(image))
        return Case(manifest.masks[name].case, {ONLY_CHANNEL: image} if has_image else {}, folder / name)

    finished = [name for name in names if manifest.masks[name].lesions is not None]
    dataset.cases = list(ordered_map(as_case, finished))
    if alone := [case.name for case in dataset.cases if not case.images]:
        notes.append(
            f"{len(alone)} image(s), such as that of {alone[0]}, have moved or changed since they were predicted. "
            "Their masks are measured alone."
        )
    if len({case.name for case in dataset.cases}) < len(finished):  # Runs into one folder may share a case's name.
        dataset.cases = [replace(case, name=name) for case, name in zip(dataset.cases, finished, strict=True)]
    if manifest.videos and len(names) == len(manifest.masks):
        notes.append("Videos are not measured. Each has its own lesions.csv and tracks.csv.")
    return dataset


def _dataset_notes(dataset: Dataset) -> list[str]:
    notes = []
    if unmasked := [case.name for case in dataset.cases if not case.mask and case.name not in dataset.unoutlined]:
        notes.append(f"{len(unmasked)} image(s), such as {unmasked[0]}, have no mask and are not measured.")
    if drafts := untouched_predictions([case.mask for case in dataset.cases if case.mask]):
        notes.append(f"{len(drafts)} mask(s), such as {min(drafts)}, are predictions that nobody has changed.")
    return notes


def _with_one_channel(dataset: Dataset, channel: str | None, failures: list[str]) -> list[Case]:
    """The cases that have a mask. All have the same channel, so that their intensities compare."""
    masked = replace(dataset, cases=[case for case in dataset.cases if case.mask])
    names, layers = masked.choose_channels([channel] if channel else [])
    cases = []
    for case in masked.cases:
        try:
            cases.append(replace(pick_channels(case, names[:1]), layers=layers) if case.images else case)
        except InputError as error:
            failures.append(str(error))
    return cases
