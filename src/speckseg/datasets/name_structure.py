"""Infer patients from the structure of all of a data set's names together.

Names are read from the left, a field at a time. Cases that agree so far form a branch, and the branches that end in
the same kind of field form a family. A family is either of sources, and the reading goes on, or of patients.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import mean, median

from speckseg.datasets.name_fields import MANY_VALUES, PICTURE_WORDS, Field, Row, rows_of_fields

# These words only settle what the structure leaves open, as when there are three folders.
_SOURCE_WORDS = frozenset(
    {"site", "center", "centre", "hospital", "clinic", "institution", "scanner", "vendor", "source", "cohort"}
    | {"batch", "part", "set", "subset", "dataset", "fold", "task", "class", "grade", "stage", "type"}
)
_PATIENT_WORDS = frozenset({"p", "pt", "pat", "patient", "subj", "subject", "case", "video", "seq", "vol", "volume"})
_YEARS = frozenset(map(str, range(1990, 2050)))
_MAX_SITES = 20
_FEW_CASES = 4
_MAX_VISITS = 8
_MIN_CODE_LENGTH = 3
_MIN_BARE_ID_DIGITS = 4
_OUTSIZED_RATIO = 10
_MOSTLY = 0.8

Branch = list[int]
"""The indices of the cases whose names agree so far."""


def infer_patients(paths: Sequence[Sequence[str]], are_volumes: bool) -> list[Hashable | None]:
    """A key for each path (its folders, then its stem). Paths that share a key seem to be of one patient."""
    rows = rows_of_fields(paths)
    keys: list[Hashable | None] = [None] * len(rows)
    branches, ended, depth = [list(range(len(rows)))], list[Branch](), 0
    while branches:
        ended += [done for branch in branches if (done := [i for i in branch if len(rows[i].fields) == depth])]
        families = list(_families(rows, branches, depth, are_volumes))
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
    return keys


@dataclass(frozen=True)
class _Family:
    rows: Sequence[Row]
    branches: list[Branch]
    depth: int
    label: str
    """The word before the field, if that is a number."""
    are_volumes: bool

    def field(self, branch: Branch) -> Field:
        return self.rows[branch[0]].fields[self.depth]

    def source(self, branch: Branch) -> tuple[str, ...]:
        """What the names say before the field."""
        return tuple(field.value for field in self.rows[branch[0]].fields[: self.depth])

    def patients_and_sources(self) -> tuple[list[Branch], list[Branch]]:
        if self._is_sites():
            return [], self.branches
        if self.field(self.branches[0]).kind != "word":
            is_patients = len(self._values) >= MANY_VALUES or self._is_few_patients()
            return (self.branches, []) if is_patients else ([], self.branches)
        if not self._is_many_words() or self._holds_patients():
            return [], self.branches
        # Beside a few oddly named files, the prefix of all the others is no patient.
        limit = max(_OUTSIZED_RATIO * median(map(len, self.branches)), _MAX_VISITS)
        limit = min(limit, len(self.rows) / 2)
        return [b for b in self.branches if len(b) <= limit], [b for b in self.branches if len(b) > limit]

    @cached_property
    def _values(self) -> set[str]:
        return {self.field(branch).value for branch in self.branches}

    @cached_property
    def _forks(self) -> list["_Fork"]:
        return [fork for branch in self.branches if (fork := _first_fork(self.rows, branch, self.depth + 1))]

    @cached_property
    def _children_recur(self) -> bool:
        """Whether the branches part by the same values, as visits and slices do, and patients' numbers do not."""
        values = [value for fork in self._forks for value in fork.values]
        return len(set(values)) < _MOSTLY * len(values)

    def _is_sites(self) -> bool:
        """Named as sites, or shaped like SITE_ID_1: a few prefixes, each before codes that no other prefix has."""
        first = self.field(self.branches[0])
        if len(self._values) > _MAX_SITES or self.label in _PATIENT_WORDS:
            return False
        if self.label in _SOURCE_WORDS:
            return True
        if not self._forks or self._children_recur:
            return False
        if not all(fork.is_inner_code and fork.depth == self.depth + 1 for fork in self._forks):
            return False
        if first.kind == "word":
            return mean(len(fork.values) for fork in self._forks) > 2
        return bool(self.label) and sum(map(len, self.branches)) < len(self.rows)

    def _is_many_words(self) -> bool:
        """Words under different parents add up only if their branches are small, or any deep tree would have many."""
        if max(map(len, self.branches)) <= _MAX_VISITS:
            return len(self._values) >= MANY_VALUES
        return max(Counter(map(self.source, self.branches)).values()) >= MANY_VALUES

    def _holds_patients(self) -> bool:
        """Whether words, such as the names of towns, are followed by what must be their patients."""
        if not self._forks:
            return False
        if all(fork.label in _PATIENT_WORDS for fork in self._forks):
            return True
        is_wide = mean(len(fork.values) for fork in self._forks) > _MAX_VISITS
        return is_wide and (self.are_volumes or all(fork.forks_again for fork in self._forks))

    def _is_few_patients(self) -> bool:
        """Under five numbers are patients only if what follows them looks like one patient's images."""
        if self._values <= _YEARS or len(self.branches[0]) == len(self.rows):
            return False
        if any(fork.label in _PATIENT_WORDS for fork in self._forks):
            return False
        are_small = max(map(len, self.branches)) <= _FEW_CASES
        if len(self._values) == 1:
            is_long = len(self.field(self.branches[0]).text) >= _MIN_BARE_ID_DIGITS
            return are_small and is_long and len(self.branches) == 1
        if are_small or not self._forks:
            return are_small
        if self.label in _PATIENT_WORDS:
            return True
        widest = max(len(fork.values) for fork in self._forks)
        if widest <= _FEW_CASES:
            return self._children_recur
        if any(fork.forks_again for fork in self._forks) or (self.are_volumes and widest > _MAX_VISITS):
            return False
        return len(self._values) > 2 and (self._children_recur or self._forks[0].label in PICTURE_WORDS)


@dataclass(frozen=True)
class _Fork:
    """The first field in which the names of a branch differ."""

    depth: int
    values: set[str]
    label: str
    forks_again: bool
    is_inner_code: bool
    """Whether it is a long field in the middle of the name in which the branch ends."""


def _first_fork(rows: Sequence[Row], branch: Branch, start: int) -> _Fork | None:
    if len(branch) == 1:
        return None
    members = [rows[index].fields for index in branch]
    for depth in range(start, max(map(len, members))):
        values = {fields[depth].value if depth < len(fields) else "" for fields in members}
        if len(values) > 1:
            longest = max(members, key=len)
            level = longest[start - 1].level
            is_inner_code = all(
                depth + 1 < len(fields)
                and fields[depth + 1].level == level
                and len(fields[depth].text) >= _MIN_CODE_LENGTH
                for fields in members
            )
            label = longest[depth - 1].text if longest[depth - 1].kind == "word" else ""
            return _Fork(depth, values, label, len(values) < len(branch), is_inner_code)
    return None


def _families(rows: Sequence[Row], branches: list[Branch], depth: int, are_volumes: bool) -> Iterator[_Family]:
    families = defaultdict(list)
    for branch in branches:
        children = defaultdict(list)
        for index in branch:
            if depth < len(fields := rows[index].fields):
                children[fields[depth].value].append(index)
        for child in children.values():
            row = rows[child[0]]
            kind, before = row.fields[depth].kind, _word_before(row, depth)
            families[kind, before if kind == "number" or before in _SOURCE_WORDS else ""].append(child)
    for (_, label), members in families.items():
        yield _Family(rows, members, depth, label, are_volumes)


def _word_before(row: Row, depth: int) -> str:
    """The word before a field in the same name. 'site' labels the 1 of site_1, and not that of site/1."""
    if depth == 0:
        return ""
    before = row.fields[depth - 1]
    return before.text if before.kind == "word" and before.level == row.fields[depth].level else ""


def _patient_keys(family: _Family, patients: list[Branch]) -> Sequence[Hashable]:
    """One key for each branch. Branches share it where the same patient appears in several places."""
    if len(patients) >= MANY_VALUES and all(len(branch) == 1 for branch in patients):
        later = [_later_identifier(family.rows[branch[0]], family.depth) for branch in patients]
        if None not in later and MANY_VALUES <= len(set(later)) < len(later):  # As in 0001_P12, 0002_P12.
            return later
    if _numbers_restart(family, patients):
        return [branch[0] for branch in patients]
    return [_own_name(family.rows[branch[0]], family.depth) or branch[0] for branch in patients]


def _later_identifier(row: Row, depth: int) -> Hashable | None:
    for later in range(depth + 1, len(row.fields)):
        field, label = row.fields[later], _word_before(row, later)
        if field.kind == "word" or label in PICTURE_WORDS or label in _SOURCE_WORDS:
            continue
        if label or len(field.text) >= _MIN_BARE_ID_DIGITS:
            return label, field.value
    return None


def _numbers_restart(family: _Family, patients: list[Branch]) -> bool:
    """Whether every folder counts its own cases, so that equal numbers in two of them mean nothing."""
    numbers = defaultdict(list)
    for branch in patients:
        if (field := family.field(branch)).kind != "number":
            return False
        numbers[family.source(branch)].append(int(field.text))
    return all(len(found) > _MOSTLY * (max(found) - min(found)) for found in numbers.values())


def _own_name(row: Row, depth: int) -> tuple[str, ...] | None:
    """The patient's name without the folders above it, unless it is too plain to mean the same in all of them."""
    last = row.fields[depth]
    name = tuple(field.value for field in row.fields[: depth + 1] if field.level == last.level)
    is_plain = len(name) == 1 and len(last.value) < _MIN_BARE_ID_DIGITS
    return None if is_plain or any(field.text in _SOURCE_WORDS for field in row.fields[:depth]) else name


def _are_repeats(rows: list[Row], branch_count: int, case_count: int) -> bool:
    """Whether names that differ only in dates, visits, sides or slices are of one patient, and not of one source."""
    fields = rows[0].fields
    if not fields or _SOURCE_WORDS & {fields[-1].text, _word_before(rows[0], len(fields) - 1)}:
        return False
    if len(rows) <= _MAX_VISITS and len(rows) < case_count:
        return True
    if all(field.kind == "date" for row in rows for field in row.repeats):
        return False
    return branch_count > 2 or any(field.kind != "word" and field.text not in _YEARS for field in fields)
