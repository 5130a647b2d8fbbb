"""Decide whether one field of many names tells sources apart, or patients.

Cases whose names agree so far form a branch, and the branches that end in the same kind of field form a family.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import mean, median

from speckseg.data.patients.name_fields import IMAGE_WORDS, MANY_VALUES, Field, Row

# These words only settle what the structure leaves open, as when there are three folders.
SOURCE_WORDS = frozenset(
    {"site", "center", "centre", "hospital", "clinic", "institution", "scanner", "vendor", "source", "cohort"}
    | {"batch", "part", "set", "subset", "dataset", "fold", "task", "class", "grade", "stage", "type"}
)
PATIENT_WORDS = frozenset(
    {"p", "pt", "pat", "patient", "subj", "subject", "person", "case", "video", "seq", "vol", "volume"}
)
YEARS = frozenset(map(str, range(1990, 2050)))
_MAX_SITES = 20
_FEW_CASES = 4
MAX_VISITS = 8
_MIN_CODE_LENGTH = 3
MIN_BARE_ID_DIGITS = 4
_OUTSIZED_RATIO = 10
MOSTLY = 0.8

Branch = list[int]
"""The indices of the cases whose names agree so far."""


@dataclass(frozen=True)
class Family:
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
        if len(self._values) < MANY_VALUES or self._holds_patients():
            return [], self.branches
        # Beside a few oddly named files, the prefix of all the others is no patient.
        limit = max(_OUTSIZED_RATIO * median(map(len, self.branches)), MAX_VISITS)
        limit = min(limit, len(self.rows) / 2)
        siblings = Counter(map(self.source, self.branches))
        patients: list[Branch] = []
        sources: list[Branch] = []
        for branch in self.branches:
            # Any deep tree has many words in all, so a large branch needs many beside it.
            is_patient = len(branch) <= MAX_VISITS or siblings[self.source(branch)] >= MANY_VALUES
            if is_patient and len(branch) <= limit:
                patients.append(branch)
            else:
                sources.append(branch)
        return patients, sources

    @cached_property
    def _values(self) -> set[str]:
        return {self.field(branch).value for branch in self.branches}

    @cached_property
    def _forks(self) -> list[_Fork]:
        return [fork for branch in self.branches if (fork := first_fork(self.rows, branch, self.depth + 1))]

    @cached_property
    def _children_recur(self) -> bool:
        """Whether the branches part by the same values, as visits and slices do, and patients' numbers do not."""
        values = [value for fork in self._forks for value in fork.values]
        return len(set(values)) < MOSTLY * len(values)

    def _is_sites(self) -> bool:
        """Named as sites, or shaped like SITE_ID_1: a few prefixes, each before codes that no other prefix has."""
        first = self.field(self.branches[0])
        if len(self._values) > _MAX_SITES or self.label in PATIENT_WORDS:
            return False
        if self.label in SOURCE_WORDS:
            return True
        if not self._forks or self._children_recur:
            return False
        if not all(fork.is_inner_code and fork.depth == self.depth + 1 for fork in self._forks):
            return False
        if first.kind == "word":
            return mean(len(fork.values) for fork in self._forks) > 2
        return bool(self.label) and sum(map(len, self.branches)) < len(self.rows)

    def _holds_patients(self) -> bool:
        """Whether words, such as the names of towns, are followed by what must be their patients."""
        if not self._forks:
            return False
        if all(fork.label in PATIENT_WORDS for fork in self._forks):
            return True
        is_wide = mean(len(fork.values) for fork in self._forks) > MAX_VISITS
        return is_wide and (self.are_volumes or all(fork.forks_again for fork in self._forks))

    def _is_few_patients(self) -> bool:
        """Under five numbers are patients only if what follows them looks like one patient's images."""
        if self._values <= YEARS or len(self.branches[0]) == len(self.rows):
            return False
        if any(fork.label in PATIENT_WORDS for fork in self._forks):
            return False
        are_small = max(map(len, self.branches)) <= _FEW_CASES
        if len(self._values) == 1:
            is_long = len(self.field(self.branches[0]).text) >= MIN_BARE_ID_DIGITS
            return are_small and is_long and len(self.branches) == 1
        if are_small or not self._forks:
            return are_small
        if self.label in PATIENT_WORDS:
            return True
        widest = max(len(fork.values) for fork in self._forks)
        if widest <= _FEW_CASES:
            return self._children_recur
        if any(fork.forks_again for fork in self._forks) or (self.are_volumes and widest > MAX_VISITS):
            return False
        return len(self._values) > 2 and (self._children_recur or self._forks[0].label in IMAGE_WORDS)


@dataclass(frozen=True)
class _Fork:
    """The first field in which the names of a branch differ."""

    depth: int
    values: set[str]
    label: str
    forks_again: bool
    is_inner_code: bool
    """Whether it is a long field in the middle of the name in which the branch ends."""


def first_fork(rows: Sequence[Row], branch: Branch, start: int) -> _Fork | None:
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


def families_at(rows: Sequence[Row], branches: list[Branch], depth: int, are_volumes: bool) -> Iterator[Family]:
    families = defaultdict(list)
    for branch in branches:
        children = defaultdict(list)
        for index in branch:
            if depth < len(fields := rows[index].fields):
                children[fields[depth].value].append(index)
        for child in children.values():
            row = rows[child[0]]
            kind = row.fields[depth].kind
            before = word_before(row, depth)
            label = before if kind == "number" or before in SOURCE_WORDS else ""
            families[kind, label].append(child)
    for (_, label), members in families.items():
        yield Family(rows, members, depth, label, are_volumes)


def word_before(row: Row, depth: int) -> str:
    """The word before a field in the same name. 'site' labels the 1 of site_1, and not that of site/1."""
    if depth == 0:
        return ""
    before = row.fields[depth - 1]
    return before.text if before.kind == "word" and before.level == row.fields[depth].level else ""
