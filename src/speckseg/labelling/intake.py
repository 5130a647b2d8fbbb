"""From what a user names to the cases that can be labelled, and to what their masks mean."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from speckseg.core.errors import InputError
from speckseg.core.progress import log
from speckseg.data.cases import ONLY_CHANNEL, Alignment, Case, Dataset
from speckseg.data.labels.meaning import Labels
from speckseg.data.labels.missing import settle_missing
from speckseg.data.labels.survey import decide_labels, survey_masks
from speckseg.data.layouts.approved import is_listing, with_approved_masks, workspace_of
from speckseg.data.layouts.discovery import find_inputs, read_with_drafts
from speckseg.data.layouts.drafts import untouched_predictions
from speckseg.io.dicom_paths import is_series
from speckseg.io.video import is_video
from speckseg.io.walk import walk
from speckseg.labelling.classes import Classes
from speckseg.labelling.storage.store import Store
from speckseg.labelling.video_frames import frame_cases
from speckseg.training.job.record import JobOptions


def find_cases(source: Path, channels: Sequence[str], align: Alignment | None) -> Dataset:
    """Every case, with a mask or without. Predictions that nobody has changed are no masks, and go to `drafts`."""
    if is_video(source):
        dataset = Dataset(source, [])
    elif is_listing(source) or source.is_dir() or not (source.exists() or is_series(source)):
        dataset = read_with_drafts(source, channels)
        # Only a mask shows that files are the channels of one case. Those without one are named alike.
        names = {name for case in dataset.cases if case.mask for name in case.images} - {ONLY_CHANNEL, *channels}
        if names and not all(case.mask for case in dataset.cases):
            dataset = read_with_drafts(source, [*channels, *names])
    else:
        dataset = with_approved_masks(Dataset(source, find_inputs([source], [ONLY_CHANNEL], dims=3)))
    dataset = _with_frames(dataset)
    if not any(case.images for case in dataset.cases):
        raise InputError(f"{source}: no images were found. Name a folder of images, a CSV, an image or a video.")
    drafts = untouched_predictions([case.mask for case in dataset.cases if case.mask])
    cases = [replace(case, mask=None) if case.mask in drafts else case for case in dataset.cases]
    cases = [replace(case, align=align) for case in cases]
    return replace(dataset, cases=cases, drafts=sorted(drafts))


def _with_frames(dataset: Dataset) -> Dataset:
    """Videos are labelled where there is nothing else."""
    source = dataset.source
    workspace = workspace_of(source)
    if not all(case.images and case.first_image.is_relative_to(workspace) for case in dataset.cases):
        return dataset
    files = [file for _, found in walk(source) for file in found] if source.is_dir() else [source]
    frames = frame_cases(list(filter(is_video, files)), workspace)
    return with_approved_masks(replace(dataset, cases=frames))


def settle_classes(dataset: Dataset, store: Store, options: JobOptions) -> Classes | None:
    """The stored classes, read as the masks now are. None if there are neither. Masks are surveyed only once."""
    stored = store.setting("classes")
    classes = Classes.model_validate(stored) if stored else None
    masks = [path for case in dataset.cases for path in case.masks]
    label, ignore_label = store.setting("label options") or ([], [])
    label, ignore_label = options.label or label, options.ignore_label or ignore_label
    stamp = _stamp(masks, [label, ignore_label])
    if not masks or (classes and store.setting("surveyed masks") == stamp):
        return classes
    problems: list[str] = []
    survey = survey_masks(masks, problems)
    for problem in problems:
        log.warning("%s", problem)
    names = dataset.class_names | (classes.names_by_value if classes else {})
    try:
        labels = decide_labels(survey, label, ignore_label, names)
    except InputError as error:
        raise InputError(f"{dataset.source}: {error}") from None
    has_lesions = bool(survey.segments) or any(mask.values for mask in survey.masks)
    if classes is None:
        classes = Classes(labels=labels)
    elif has_lesions:
        classes = classes.reading(labels)
    store.set_setting("classes", classes.model_dump())
    store.set_setting("label options", [label, ignore_label])
    store.set_setting("surveyed masks", stamp)
    return classes


def with_whole_masks_only(cases: Sequence[Case], labels: Labels) -> list[Case]:
    """An annotation that still has a box without an outline is no mask, and nor are the files of other classes."""
    labelled = {case.name: case for case in settle_missing(cases, labels, "unlabelled", []).cases}
    return [labelled.get(case.name) or case.with_masks(()) for case in cases]


def _stamp(masks: Sequence[Path], options: object) -> str:
    files = [next(path for path in (mask, *mask.parents) if path.exists()) for mask in masks]
    states = [
        (mask.name, file.stat().st_size, file.stat().st_mtime_ns) for mask, file in zip(masks, files, strict=True)
    ]
    return hashlib.sha256(ascii([states, options]).encode()).hexdigest()
