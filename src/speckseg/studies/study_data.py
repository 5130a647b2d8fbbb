"""Where a study's data sets lie on this machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from speckseg.core.errors import InputError, raise_problems, unknown_name
from speckseg.data.cases import Case
from speckseg.data.layouts.discovery import find_dataset, find_truth
from speckseg.data.names import folded, parse_name
from speckseg.studies.digests import cases_digest, folder_digest
from speckseg.studies.study_file import DataEntry

_LACKING = "The test set {test} is left out, as {name} lacks it."


@dataclass(frozen=True)
class ScoredSet:
    folder: Path | None
    """None stands for the cases that training leaves out."""
    digest: str
    is_healthy: bool = False


@dataclass(frozen=True)
class StudyData:
    name: str
    entry: DataEntry
    training: Path
    training_digest: str
    tests: Mapping[str, ScoredSet]
    test_cases: Sequence[Case]
    """The data set's own, if they are scored in place of its validation cases."""
    fold_numbers: Sequence[int | None]
    """One model is trained for each."""

    @property
    def fold_suffix(self) -> str:
        """Sets the results of a single fold apart from those of all folds together."""
        first, *others = self.fold_numbers
        return "" if first is None or others else f"-fold-{first}"

    def by_fold(self) -> list[StudyData]:
        return [replace(self, fold_numbers=[fold]) for fold in self.fold_numbers]

    @property
    def scored_on(self) -> str:
        if self.entry.tests or self.test_cases:
            return "test cases"
        if len(self.fold_numbers) > 1:
            return f"all {len(self.fold_numbers)} folds, each case by the model that did not see it"
        return "the validation cases" if self.fold_numbers[0] is None else f"fold {self.fold_numbers[0]}"


def locate_data(
    entries: Mapping[str, DataEntry], home: Path, given: Sequence[str], fold: int | None, notes: list[str]
) -> list[StudyData]:
    """`given` holds NAME=PATH, or a PATH alone: the one data set, or the folder of several. Gaps add to `notes`."""
    paths = {name: home / entry.path.replace("\\", "/") for name, entry in entries.items() if entry.path}
    by_folded = {folded(name): name for name in entries}
    named = set()
    for text in given:
        name, has_name, path = text.partition("=")
        if has_name and folded(name) in by_folded:
            paths[by_folded[folded(name)]] = Path(path).expanduser()
            named.add(by_folded[folded(name)])
        elif len(entries) == 1:
            paths[next(iter(entries))] = Path(text)
        elif Path(text).is_dir():
            inside = {folded(folder.name): folder for folder in Path(text).iterdir() if folder.is_dir()}
            if inside.keys().isdisjoint(by_folded):
                raise InputError(f"{text}: it holds no folder named {', '.join(entries)}. Write --data NAME=PATH.")
            paths |= {name: inside[key] for key, name in by_folded.items() if key in inside and name not in named}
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
    if entry.tests:
        training = _split_folder(path, "train")
    else:
        training = path / entry.table if entry.table and path.is_dir() else path
    cases = find_dataset(training, list(map(str, entry.channel))).cases
    test_cases = []
    if entry.tests:
        tests = _test_folders(name, entry, path, notes)
    else:
        if numbers == [None]:
            test_cases = [case for case in cases if case.split == "test" and case.mask]
        tests = {name: ScoredSet(None, cases_digest(test_cases))}
    tests |= _healthy_folders(name, entry, path if path.is_dir() else path.parent, notes)
    training_digest = cases_digest(case for case in cases if case.split != "test")
    return StudyData(name, entry, training, training_digest, tests, test_cases, numbers)


def _healthy_folders(name: str, entry: DataEntry, home: Path, notes: list[str]) -> dict[str, ScoredSet]:
    tests = {}
    for test in map(str, entry.healthy):
        folder = home / test.replace("\\", "/")
        if folder.is_dir():
            tests[test] = ScoredSet(folder, folder_digest(folder), is_healthy=True)
        else:
            notes.append(_LACKING.format(test=test, name=name))
    return tests


def _test_folders(name: str, entry: DataEntry, path: Path, notes: list[str]) -> dict[str, ScoredSet]:
    testing = _split_folder(path, "test")
    present = {folded(folder.name): folder for folder in testing.iterdir()}
    tests = {str(test): present[folded(str(test))] for test in entry.tests if folded(str(test)) in present}
    if not tests:
        raise InputError(f"{testing}: it holds none of the test sets {', '.join(map(str, entry.tests))}.")
    truths = {test: find_truth(folder) for test, folder in tests.items()}
    raise_problems([problem for truth in truths.values() for problem in truth.stray_masks])
    notes += [_LACKING.format(test=test, name=name) for test in entry.tests if str(test) not in tests]
    return {test: ScoredSet(folder, cases_digest(truths[test].cases)) for test, folder in tests.items()}


def _split_folder(root: Path, split: str) -> Path:
    found = [path for path in root.glob("*") if path.is_dir() and parse_name(path / "any.png", root).split == split]
    if len(found) != 1:
        raise InputError(f"{root}: it must hold one folder named like {split} or {split.title()}Dataset.")
    return found[0]
