"""From what a user names to cases."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import cast

from speckseg.datasets.adam import read_adam
from speckseg.datasets.cases import ONLY_CHANNEL, Case, Dataset, safe_file_name
from speckseg.datasets.folders import pair_files
from speckseg.datasets.luna16 import read_luna16
from speckseg.datasets.names import distinct_names, folded
from speckseg.datasets.predictions import prediction_files
from speckseg.datasets.table import read_table
from speckseg.errors import InputError
from speckseg.io.dicom_paths import SERIES_MARK, is_series
from speckseg.io.files import image_files, is_dicom
from speckseg.io.video import is_video
from speckseg.io.walk import walk
from speckseg.progress import log


def find_dataset(source: Path, known_channels: Collection[str] = (), dims: int | None = None) -> Dataset:
    """A folder in a recognised layout, or a CSV. `dims` is that of the model, if the cases are for one."""
    dataset = _read(source, known_channels, dims)
    if not dataset.cases:
        raise InputError(f"{source}: no images were found. Put them in images/ and their masks in masks/.")
    return dataset


def find_inputs(sources: Sequence[Path], channels: Sequence[str], dims: int | None = None) -> list[Case]:
    """The cases to predict, each with a name of its own. A source is a file, a series or a data set."""
    cases: list[Case] = []
    endings = [*channels, *(f"{index:04d}" for index in range(len(channels)) if len(channels) > 1)]
    files_by_folder = defaultdict(list)
    slices = [source for source in sources if dims == 3 and source.is_file() and is_dicom(source)]
    homes = dict(zip(slices, _dicom().series_of(slices), strict=True)) if slices else {}
    series = set(homes.values())
    for source in dict.fromkeys(homes.get(source, source) for source in sources):
        if is_series(source) and (source in series or not source.is_dir()):
            name = source.resolve().name if source.is_dir() else f"{source.parent.resolve().name}_{source.name}"
            cases.append(Case(name.replace(f"_{SERIES_MARK}", "_"), {ONLY_CHANNEL: source}))
            continue
        if source.is_dir() or _is_table(source):
            dataset = find_dataset(source, endings, dims)
            cases += dataset.cases
            masks = [case.mask for case in dataset.cases if case.mask and source in case.mask.parents]
            if masks and source.is_dir():
                log.info("Passing over %d files that are named as masks, such as %s.", len(masks), masks[0])
        elif not source.exists():
            raise InputError(f"{source}: no such file or folder.")
        elif len(channels) == 1:
            cases.append(Case(distinct_names([source])[0], {ONLY_CHANNEL: source}))
        else:
            files_by_folder[source.parent].append(source)
    for folder, files in files_by_folder.items():
        cases += pair_files(folder, files, endings).cases
    cases = list({case.first_image.absolute(): case for case in cases}.values())
    if len({folded(case.name) for case in cases}) < len(cases):
        names = distinct_names([case.first_image for case in cases])
        cases = [replace(case, name=name) for case, name in zip(cases, names, strict=True)]
    return cases


def videos_apart(sources: Sequence[Path], takes_videos: bool) -> tuple[dict[Path, str], list[Path]]:
    """The videos among the sources and in their folders, each with a name, and the sources that hold anything else."""
    videos, still = [source for source in sources if is_video(source)], []
    if videos and not takes_videos:
        raise InputError(f"{videos[0]}: a video needs a model of 2D pictures, and no --split or --fold.")
    for source in sources:
        inside = [path for _, files in walk(source) for path in files if is_video(path)] if takes_videos else []
        videos += inside
        if not is_video(source) and (not inside or image_files(source)):
            still.append(source)
    videos = list(dict.fromkeys(videos))
    names = distinct_names([video.with_suffix("") for video in videos])
    return dict(zip(videos, map(safe_file_name, names), strict=True)), still


def find_truth(source: Path) -> Dataset:
    """The cases that have masks, in a data set or in a folder of masks alone."""
    dataset = _read(source)
    if any(case.mask for case in dataset.cases):
        return replace(dataset, cases=[case for case in dataset.cases if case.mask])
    masks = prediction_files(source) if source.is_dir() else []
    if not masks:
        raise InputError(f"{source}: no masks were found. Give a folder of masks, or a data set that has them.")
    cases = [Case(name, {}, mask) for name, mask in zip(distinct_names(masks), masks, strict=True)]
    return Dataset(source, cases, class_names=dataset.class_names)


def _is_table(source: Path) -> bool:
    return source.is_file() and source.suffix.lower() in (".csv", ".tsv", ".txt")


def _read(source: Path, known_channels: Collection[str] = (), dims: int | None = None) -> Dataset:
    if source.is_dir():
        files = image_files(source)
        if public := read_adam(source, files) or read_luna16(source, files):
            return public
        if any(map(is_dicom, files)):
            return cast(Dataset, _dicom().read_dicom_folder(source, files, known_channels, dims))
        return pair_files(source, files, known_channels)
    if not _is_table(source):
        raise InputError(f"{source}: {'not a folder or a CSV' if source.exists() else 'no such folder or CSV'}.")
    dataset = read_table(source)
    if any(not case.group and is_dicom(case.first_image) for case in dataset.cases):
        dataset.cases = _dicom().with_patients(dataset.cases)
    return dataset


def _dicom() -> ModuleType:
    from speckseg.datasets import dicom  # pydicom loads only where there is DICOM.

    return dicom
