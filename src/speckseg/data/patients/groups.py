"""Which cases belong together: patients that are identified, and groups that are only inferred."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path

from speckseg.core.graph import linked_groups
from speckseg.data.cases import Case
from speckseg.data.names import folded, shared_start
from speckseg.data.patients.name_structure import infer_patients
from speckseg.io.files import RASTER_EXTENSIONS, extension, stem

# BIDS allows letters in a label. In patient_2021_0042 the first number may be a year, and is left to inference.
_NAMED_PATIENT = re.compile(
    r"(?<![a-z])(?:sub-[a-z]+\d[a-z0-9]*|(?:patient|subject|sub)[ _.-]?(?!(?:19|20)\d\d[ _.-]\d)\d+)"
)
_SPELLING = re.compile(r"(?<![^\W\d_])(?<!\d)0+(?=\d)|(?<=[^\W\d_])[ _.-]?0*(?=\d)|(?<=\d)[.,]0$")
_SPLITS_BY_CAUTION = ("test", "val", "train")
_NAMES_SHOWN = 3


def one_spelling(patients: Sequence[str | None]) -> list[str | None]:
    """Spell each patient alike, where hands or spreadsheets have written P01, p_1 and P1, or 007 and 7.0."""
    spellings: dict[str, str] = {}
    return [spellings.setdefault(_SPELLING.sub("", patient), patient) if patient else patient for patient in patients]


def with_named_patients(cases: Sequence[Case]) -> list[Case]:
    """Identify the patients whose paths are unmistakable, such as patient12 or sub-07."""
    matches = [_NAMED_PATIENT.search(folded("/".join(path))) for path in _paths_below_root(cases)]
    patients = one_spelling([match[0] if match else None for match in matches])
    return [
        replace(case, group=patient) if patient and not case.group else case
        for case, patient in zip(cases, patients, strict=True)
    ]


def with_inferred_patients(cases: Sequence[Case], joins_identified: bool = False) -> list[Case]:
    """Group the cases that the structure of their paths shows to be of one patient."""
    if not joins_identified and all(map(is_identified, cases)):
        return list(cases)
    are_volumes = not any(extension(_file(case)) in (*RASTER_EXTENSIONS, ".dcm") for case in cases)
    return joined_with_care(cases, infer_patients(_paths_below_root(cases), are_volumes), joins_identified)


def is_identified(case: Case) -> bool:
    return bool(case.group) and not case.group_is_inferred


def joined_with_care(
    cases: Sequence[Case], keys: Sequence[Hashable | None], joins_identified: bool = False
) -> list[Case]:
    """Like `joined`, unless the keys cut across the groups so that most cases would become one."""
    grouped = joined(cases, keys, joins_identified)
    largest_key = max(Counter(key for key in keys if key is not None).values(), default=0)
    allowed = max(len(cases) / 2, largest_group(cases), largest_key)
    return grouped if largest_group(grouped) <= allowed else list(cases)


def largest_group(cases: Sequence[Case]) -> int:
    return max(Counter(case.group for case in cases if case.group).values(), default=1)


def joined(cases: Sequence[Case], keys: Sequence[Hashable | None], joins_identified: bool) -> list[Case]:
    """Join the groups of cases that share a key. Each case whose group changes is marked as inferred.

    Without `joins_identified`, a key that only identified patients have is overruled by them.
    """
    in_doubt = {key for case, key in zip(cases, keys, strict=True) if joins_identified or not is_identified(case)}
    first_with: dict[Hashable, int] = {}
    links = []
    for index, (case, key) in enumerate(zip(cases, keys, strict=True)):
        if case.group:
            links.append((index, first_with.setdefault(("group", case.group), index)))
        if key is not None and key in in_doubt:
            links.append((index, first_with.setdefault(("key", key), index)))
    members = defaultdict(list)
    for index, number in enumerate(linked_groups(len(cases), links).tolist()):
        members[number].append(index)

    grouped = list(cases)
    parted = _parted_patients(cases)
    for indices in (indices for indices in members.values() if len(indices) > 1):
        leader = min((cases[index] for index in indices), key=lambda case: (not is_identified(case), not case.group))
        group = leader.group or f"like {leader.name}"
        for index in indices:
            if cases[index].group != group and cases[index].group not in parted:
                grouped[index] = replace(cases[index], group=group, group_is_inferred=True)
    return grouped


def with_blanks_filled(cases: Sequence[Case]) -> list[Case]:
    """A case without a split or a fold goes where the rest of its group is."""
    splits = defaultdict(set)
    folds: dict[str | None, int] = {}
    for case in (case for case in cases if case.group):
        splits[case.group].add(case.split)
        if case.fold is not None:
            folds.setdefault(case.group, case.fold)

    def filled(case: Case) -> Case:
        split = case.split or next((name for name in _SPLITS_BY_CAUTION if name in splits[case.group]), None)
        fold = folds.get(case.group) if case.fold is None else case.fold
        return case if (split, fold) == (case.split, case.fold) else replace(case, split=split, fold=fold)

    return list(map(filled, cases))


def without_identifiers(cases: Sequence[Case]) -> list[Case]:
    """Name each group after a case, since a table's patients may be real names or record numbers."""
    names: dict[str | None, str] = {}
    for case in sorted(cases, key=lambda case: case.name):
        if case.group and case.group not in names:
            tells_nothing_new = case.group.startswith(("like ", "of ")) or case.group in folded(case.name)
            names[case.group] = case.group if tells_nothing_new else f"of {case.name}"
    return [replace(case, group=names.get(case.group)) for case in cases]


def describe_groups(cases: Sequence[Case]) -> str:
    """A sentence with an example group, by which users can check what was taken for one patient."""
    members = defaultdict(list)
    for case in cases:
        members[case.group or case.name].append(case)
    shared = sorted((group for group in members.values() if len(group) > 1), key=len)
    if not shared:
        return "Each case counts as a patient of its own. If some share a patient, give a CSV with a 'group' column."
    example = shared[len(shared) // 2]
    names = [case.name for case in example[:_NAMES_SHOWN]]
    if len(example) > _NAMES_SHOWN:
        names.append(f"{len(example) - _NAMES_SHOWN} more")
    listed = f"{', '.join(names[:-1])} and {names[-1]}"
    if all(map(is_identified, example)):
        return f"One group is {listed}, which are of one patient."
    return f"One group is {listed}, which seem to belong together. A CSV's 'group' column can correct that."


def _parted_patients(cases: Sequence[Case]) -> set[str | None]:
    """The identified patients in several splits or folds. They keep their groups, so that this is noticed."""
    sides = defaultdict(set)
    for case in filter(is_identified, cases):
        sides[case.group].add((case.split, case.fold))
    return {group for group, found in sides.items() if len(found) > 1}


def _file(case: Case) -> Path:
    return case.first_image if case.images or not case.mask else case.mask


def _paths_below_root(cases: Sequence[Case]) -> list[list[str]]:
    """Each case's folders and stem, less the folders that hold all cases."""
    files = list(map(_file, cases))
    folders = [os.path.normpath(file).split(os.sep)[:-1] for file in files]  # noqa: PTH206
    shared = len(shared_start(folders))
    return [[*parts[shared:], stem(file)] for parts, file in zip(folders, files, strict=True)]
