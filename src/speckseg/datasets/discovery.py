"""From what a user names to cases."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from speckseg.datasets.adam import read_adam
from speckseg.datasets.cases import ONLY_CHANNEL, Case, Dataset
from speckseg.datasets.folders import image_files, pair_files
from speckseg.datasets.luna16 import read_luna16
from speckseg.datasets.names import distinct_names, folded
from speckseg.datasets.table import read_table
from speckseg.errors import InputError
from speckseg.progress import log


def find_dataset(source: Path, known_channels: Collection[str] = ()) -> Dataset:
    """A folder in a recognised layout, or a CSV."""
    dataset = _read(source, known_channels)
    if not dataset.cases:
        raise InputError(f"{source}: no images were found. Put them in images/ and their masks in masks/.")
    return dataset


def find_inputs(sources: Sequence[Path], channels: Sequence[str]) -> list[Case]:
    """The cases to predict, each with a name of its own. A source is a file or a data set."""
    cases: list[Case] = []
    endings = [*channels, *(f"{index:04d}" for index in range(len(channels)) if len(channels) > 1)]
    files_by_folder = defaultdict(list)
    for source in dict.fromkeys(sources):
        if source.is_dir() or _is_table(source):
            dataset = find_dataset(source, endings)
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


def find_truth(source: Path) -> Dataset:
    """The cases that have masks, in a data set or in a folder of masks alone."""
    dataset = _read(source)
    if any(case.mask for case in dataset.cases):
        return replace(dataset, cases=[case for case in dataset.cases if case.mask])
    masks = image_files(source) if source.is_dir() else []
    if not masks:
        raise InputError(f"{source}: no masks were found. Give a folder of masks, or a data set that has them.")
    cases = [Case(name, {}, mask) for name, mask in zip(distinct_names(masks), masks, strict=True)]
    return Dataset(source, cases, class_names=dataset.class_names)


def _is_table(source: Path) -> bool:
    return source.is_file() and source.suffix.lower() in (".csv", ".tsv", ".txt")


def _read(source: Path, known_channels: Collection[str] = ()) -> Dataset:
    if source.is_dir():
        files = image_files(source)
        return read_adam(source, files) or read_luna16(source, files) or pair_files(source, files, known_channels)
    if _is_table(source):
        return read_table(source)
    raise InputError(f"{source}: {'not a folder or a CSV' if source.exists() else 'no such folder or CSV'}.")
