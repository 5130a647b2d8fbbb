"""Where a study's data sets lie on this machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from speckseg.core.errors import InputError, raise_problems, unknown_name
from speckseg.data.layouts.discovery import find_dataset, find_truth
from speckseg.data.names import folded, parse_name
from speckseg.studies.study_file import DataEntry


@dataclass(frozen=True)
class StudyData:
    name: str
    entry: DataEntry
    training: Path
    tests: Mapping[str, Path | None]
    """Each test set's folder. None stands for the cases that training leaves out."""
    held_out_split: str
    """Which those are: 'test' or 'val'."""
    fold_numbers: Sequence[int | None]
    """One model is trained for each."""

    @property
    def scored_on(self) -> str:
        if self.entry.tests or self.held_out_split == "test":
            return "test cases"
        if len(self.fold_numbers) > 1:
            return f"all {len(self.fold_numbers)} folds, each case by the model that did not see it"
        return "the validation cases" if self.fold_numbers[0] is None else f"fold {self.fold_numbers[0]}"


def locate_data(
    entries: Mapping[str, DataEntry], home: Path, given: Sequence[str], fold: int | None, notes: list[str]
) -> list[StudyData]:
    """`given` holds NAME=PATH, or a PATH alone for a study of one data set. What is left out adds to `notes`."""
    paths = {name: home / entry.path.replace("\\", "/") for name, entry in entries.items() if entry.path}
    by_folded = {folded(name): name for name in entries}
    for text in given:
        name, has_name, path = text.partition("=")
        if has_name and folded(name) in by_folded:
            paths[by_folded[folded(name)]] = Path(path).expanduser()
        elif len(entries) == 1:
            paths[next(iter(entries))] = Path(text)
        else:
            raise InputError(f"{unknown_name('data set', name, entries)} Write --data NAME=PATH.")
    if not paths:
        raise InputError(f"Say where the data lie: {' '.join(f'--data {name}=PATH' for name in entries)}")
    notes += [f"The data set {name} is left out, as no path was given." for name in entries if name not in paths]
    return [_located(name, entry, paths[name], fold, notes) for name, entry in entries.items() if name in paths]


def _located(name: str, entry: DataEntry, path: Path, fold: int | None, notes: list[str]) -> StudyData:
    has_folds = bool(entry.folds) or entry.fold is not None
    if fold is None or not has_folds:
        fold = entry.fold
    numbers: Sequence[int | None] = range(entry.folds) if entry.folds and fold is None else [fold]
    if not entry.tests:
        has_tests = any(case.split == "test" and case.mask for case in find_dataset(path).cases)
        held_out_split = "test" if has_tests and numbers == [None] else "val"
        return StudyData(name, entry, path, {name: None}, held_out_split, numbers)
    training = _split_folder(path, "train")
    testing = _split_folder(path, "test")
    present = {folded(folder.name): folder for folder in testing.iterdir()}
    tests = {str(test): present[folded(str(test))] for test in entry.tests if folded(str(test)) in present}
    if not tests:
        raise InputError(f"{testing}: it holds none of the test sets {', '.join(map(str, entry.tests))}.")
    raise_problems([problem for folder in tests.values() for problem in find_truth(folder).stray_masks])
    notes += [f"The test set {test} is left out, as {name} lacks it." for test in entry.tests if str(test) not in tests]
    return StudyData(name, entry, training, tests, "test", numbers)


def _split_folder(root: Path, split: str) -> Path:
    found = [path for path in root.glob("*") if path.is_dir() and parse_name(path / "any.png", root).split == split]
    if len(found) != 1:
        raise InputError(f"{root}: it must hold one folder named like {split} or {split.title()}Dataset.")
    return found[0]
