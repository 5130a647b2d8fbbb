"""Paths as rows of fields: those that may name a patient, and those that name a visit, a side or a slice."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from speckseg.data.names import folded

MANY_VALUES = 5
"""A field with this many values may name patients. One with fewer names sources, classes or visits."""

Kind = Literal["word", "number", "code", "date", "slice", "visit", "view"]

_GAP = r"[ _.-]"
_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
DATE = rf"{_YEAR}{_GAP}?{_MONTH}{_GAP}?{_DAY}|{_DAY}[_.-]{_DAY}[_.-]{_YEAR}"
_TIME = rf"[ _t-]?[0-2]\d{_GAP}?[0-5]\d{_GAP}?[0-5]\d"
_VISIT_WORD = r"visite?|ses|session|timepoint|time|tp|week|month|day|followup|fu|run|phase|aug|rot"
_VIEW_WORD = (
    r"left|right|l|r|od|os|links|rechts|gauche|droite?|cc|mlo|axial|coronal|sagittal|ct|mri?|pet|"
    r"baseline|follow[ _-]?up|pre|post|preop|postop|before|after|originals?|augmented|flipped|copy"
)
_LETTER = r"[^\W\d_]"
_COUNTER_BEFORE_PATIENT = (
    rf"^(?:frame|image|img){_GAP}?\d+(?={_GAP}(?:video|case|pat|pt|id){_GAP}?\d)"
    rf"|^\d+(?={_GAP}(?:case|pat|pt|id|p){_GAP}?\d{{3}})"
)
_FIELD = re.compile(
    rf"(?P<date>(?:{DATE})(?:{_TIME})?(?!\d))"
    rf"|(?P<slice>(?:slice|slc){_GAP}?\d+|{_COUNTER_BEFORE_PATIENT})"
    rf"|(?P<visit>(?:{_VISIT_WORD}){_GAP}?\d+|(?:visit|timepoint){_GAP}[a-z](?![^\W_])|[tv]\d(?!\d)|ses-[^\W_]+)"
    rf"|(?P<view>(?:{_VIEW_WORD})(?!{_LETTER}))"
    rf"|(?P<number>\d+)|(?P<word>{_LETTER}+)"
)
_LONG_RUN = re.compile(r"([a-z0-9]{8,})")
_HEXADECIMAL = re.compile(r"(?=.*[a-f].)(?=.*\d)[0-9a-f]{10,}")
_DIGITS = re.compile(r"\d+")
_COMMON_PATTERN_SHARE = 0.05
_MAX_COUNTER_DIGITS = 2

IMAGE_WORDS = frozenset(
    {"img", "image", "im", "frame", "f", "photo", "pic", "dsc"}
    | {"view", "patch", "tile", "crop", "z", "lesion", "nodule"}
)
"""Words before a number that counts the images of one patient, if something else names the patient."""


class Field(NamedTuple):
    kind: Kind
    text: str
    level: int
    """Which of the path's folders holds it. The file's name comes last."""

    @property
    def value(self) -> str:
        """The text as it is compared, in which 007 is 7."""
        if self.kind != "number":
            return self.text
        return self.text.lstrip("0") or "0"


@dataclass(frozen=True, slots=True)
class Row:
    fields: tuple[Field, ...]
    """What may name a source or a patient, in the path's order."""
    repeats: tuple[Field, ...]
    """What tells the images of one patient apart, wherever it stands: dates, visits, sides and slices."""


def rows_of_fields(paths: Sequence[Sequence[str]]) -> list[Row]:
    """Each path is its folders and then its stem."""
    codes = _random_codes({folded(part) for path in paths for part in path})

    @cache
    def fields_of(part: str, level: int) -> list[Field]:
        fields = []
        pieces = _LONG_RUN.split(folded(part))
        if codes.isdisjoint(pieces):
            pieces = [folded(part)]
        for piece in pieces:
            if piece in codes:
                fields.append(Field("code", piece, level))
            else:
                fields += [Field(match.lastgroup, match[0], level) for match in _FIELD.finditer(piece)]  # type: ignore[arg-type]
        return fields

    rows = [[field for level, part in enumerate(path) for field in fields_of(part, level)] for path in paths]
    leading = [_leading_repeat(row) for row in rows]
    values = defaultdict(set)
    for row, place in zip(rows, leading, strict=True):
        if place is not None:
            values[row[place].kind].add(row[place].text)
    for row, place in zip(rows, leading, strict=True):
        if place is not None and len(values[row[place].kind]) >= MANY_VALUES:
            row[place] = row[place]._replace(kind="code")  # In visit_017_2 the visit stands for its patient.
    return list(map(_parted, rows))


def _parted(fields: list[Field]) -> Row:
    naming = ("word", "number", "code")
    return Row(
        tuple([field for field in fields if field.kind in naming]),
        tuple([field for field in fields if field.kind not in naming]),
    )


def _random_codes(parts: set[str]) -> set[str]:
    """Hashes, which must stay whole. Names such as p01v02s003 differ from them in sharing one pattern."""
    runs = {run for part in parts for run in _LONG_RUN.findall(part)}
    patterns = {run: _DIGITS.sub("#", run).rpartition("#")[0] for run in runs}
    uses = Counter(pattern for pattern in patterns.values() if "#" in pattern)
    common_uses = max(2, _COMMON_PATTERN_SHARE * uses.total())
    return {
        run
        for run, pattern in patterns.items()
        if _HEXADECIMAL.fullmatch(run) or ("#" in pattern and uses[pattern] < common_uses)
    }


def _leading_repeat(row: list[Field]) -> int | None:
    """The place of a date or a visit, if no field before or after it could be a patient's number."""
    for place, field in enumerate(row):
        if field.kind in ("number", "code"):
            return None
        if field.kind in ("date", "visit"):
            rest = row[place + 1 :]
            is_last_date = field.kind == "date" and not rest
            return None if is_last_date or _holds_identifier(rest, after_date=field.kind == "date") else place
    return None


def _holds_identifier(fields: list[Field], after_date: bool) -> bool:
    label = ""
    for field in fields:
        if field.kind == "code":
            return True
        if field.kind == "number" and label not in IMAGE_WORDS:
            return bool(label) or (after_date and len(field.text) > _MAX_COUNTER_DIGITS)
        label = field.text if field.kind == "word" else ""
    return False
