"""Infer patients from the structure of all of a data set's names together.

Names are read from the left, a field at a time. The reading goes on through sources, and stops at the patients.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from speckseg.data.names import is_role_folder
from speckseg.data.patients.name_families import (
    MAX_VISITS,
    MIN_BARE_ID_DIGITS,
    MOSTLY,
    PATIENT_WORDS,
    SOURCE_WORDS,
    YEARS,
    Branch,
    Family,
    families_at,
    first_fork,
    word_before,
)
from speckseg.data.patients.name_fields import IMAGE_WORDS, MANY_VALUES, Row, rows_of_fields


def infer_patients(paths: Sequence[Sequence[str]], are_volumes: bool) -> list[Hashable | None]:
    """A key for each path (its folders, then its stem). Paths that share a key seem to be of one patient."""
    rows = rows_of_fields(paths)
    keys: list[Hashable | None] = [None] * len(rows)
    branches = [list(range(len(rows)))]
    ended: list[Branch] = []
    depth = 0
    while branches:
        for branch in branches:
            if finished := [index for index in branch if len(rows[index].fields) == depth]:
                ended.append(finished)
        families = list(families_at(rows, branches, depth, are_volumes))
        branches = []
        for family in families:
            patients, sources = family.patients_and_sources()
            branches += sources
            for branch, key in zip(patients, _patient_keys(family, patients), strict=True):
                for index in branch:
                    keys[index] = key
        depth += 1
    for branch in ended:
        if _are_repeats([rows[index] for index in branch], len(ended), len(rows)):
            for index in branch:
                keys[index] = branch[0]
    for folder in _patient_folders(paths, rows, list(keys), are_volumes):
        for index in folder:
            keys[index] = "folder", folder[0]
    return keys


def _patient_folders(
    paths: Sequence[Sequence[str]], rows: Sequence[Row], keys: Sequence[Hashable | None], are_volumes: bool
) -> Iterator[Branch]:
    """Many folders side by side are patients even if their names share no pattern, unless they hold patients."""
    key_uses = Counter(key for key in keys if key is not None)

    def is_unexplained(folder: Branch) -> bool:
        if any(key_uses[keys[index]] > 1 for index in folder) or (are_volumes and len(folder) > MAX_VISITS):
            return False
        fork = first_fork(rows, folder, 1)
        is_site = any(field.text in SOURCE_WORDS for field in rows[folder[0]].fields)
        return fork is not None and fork.label not in PATIENT_WORDS and not is_site

    for siblings in _many_sibling_folders(paths):
        shared = [folder for folder in siblings if len(folder) > 1]
        parted = [folder for folder in shared if keys[folder[0]] is None or len({keys[i] for i in folder}) > 1]
        most_are_patients = len(parted) <= (1 - MOSTLY) * len(shared)
        yield from parted if most_are_patients else filter(is_unexplained, parted)


def _many_sibling_folders(paths: Sequence[Sequence[str]]) -> list[list[Branch]]:
    """The cases of each folder that has many beside it, with the deepest folders first."""
    by_parent: dict[tuple[str, ...], dict[str, Branch]] = defaultdict(lambda: defaultdict(list))
    for index, path in enumerate(paths):
        for level, name in enumerate(path[:-1]):
            by_parent[tuple(path[:level])][name].append(index)
    parents = sorted(by_parent, key=len, reverse=True)
    return [list(by_parent[parent].values()) for parent in parents if len(by_parent[parent]) >= MANY_VALUES]


def _patient_keys(family: Family, patients: list[Branch]) -> Sequence[Hashable]:
    """One key for each branch. Branches share it where the same patient appears in several places."""
    if len(patients) >= MANY_VALUES and all(len(branch) == 1 for branch in patients):
        later = [_later_identifier(family.rows[branch[0]], family.depth) for branch in patients]
        if None not in later and MANY_VALUES <= len(set(later)) < len(later):  # As in 0001_P12, 0002_P12.
            return later
    if _numbers_restart(family, patients):
        return [branch[0] for branch in patients]
    return [_bare_name(family.rows[branch[0]], family.depth) or branch[0] for branch in patients]


def _later_identifier(row: Row, depth: int) -> Hashable | None:
    for later in range(depth + 1, len(row.fields)):
        field, label = row.fields[later], word_before(row, later)
        if field.kind == "word" or label in IMAGE_WORDS or label in SOURCE_WORDS:
            continue
        if label or len(field.text) >= MIN_BARE_ID_DIGITS:
            return label, field.value
    return None


def _numbers_restart(family: Family, patients: list[Branch]) -> bool:
    """Whether every folder counts its cases afresh, so that equal numbers in two of them mean nothing.

    Numbered folders may be visits, and a prefix other than 'case' or 'image' may make a patient's name.
    """
    numbers = defaultdict(list)
    for branch in patients:
        if (field := family.field(branch)).kind != "number":
            return False
        numbers[family.source(branch)].append(int(field.text))
    differing = {word for words in zip(*numbers, strict=True) if len(set(words)) > 1 for word in words}
    is_plain_count = family.label in ("", "case", "scan", *IMAGE_WORDS) and not any(map(str.isdigit, differing))
    if not is_plain_count and not all(map(is_role_folder, differing)):
        return False
    return all(len(found) > MOSTLY * (max(found) - min(found)) for found in numbers.values())


def _bare_name(row: Row, depth: int) -> tuple[str, ...] | None:
    """The patient's name without the folders above it, unless it is too plain to mean the same in all of them."""
    last = row.fields[depth]
    name = tuple(field.value for field in row.fields[: depth + 1] if field.level == last.level)
    is_plain = len(name) == 1 and len(last.value) < MIN_BARE_ID_DIGITS
    return None if is_plain or any(field.text in SOURCE_WORDS for field in row.fields[:depth]) else name


def _are_repeats(rows: list[Row], branch_count: int, case_count: int) -> bool:
    """Whether names that differ only in dates, visits, sides or slices are of one patient, and not of one source."""
    fields = rows[0].fields
    if not fields or SOURCE_WORDS & {fields[-1].text, word_before(rows[0], len(fields) - 1)}:
        return False
    if len(rows) <= MAX_VISITS and len(rows) < case_count:
        return True
    if all(field.kind == "date" for row in rows for field in row.repeats):
        return False
    return branch_count > 2 or any(field.kind != "word" and field.text not in YEARS for field in fields)
