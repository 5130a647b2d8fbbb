"""Find the patients of a table, by its columns' titles and by their values."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from speckseg.data.cases import Case
from speckseg.data.layouts.csv_rows import plain_title
from speckseg.data.names import folded
from speckseg.data.patients.groups import joined_with_care, one_spelling
from speckseg.data.patients.name_fields import DATE, MANY_VALUES

_PERSON = (
    r"patient(?:en|e|s)?|pat|pt|subject|subj|sub|participante?|person|individual|volunteer|donor|animal|"
    r"proband(?:en)?|teilnehmer|paciente|paziente|pacjenta?|pacient|patiënt|potilas|hasta|sujet|sujeto|soggetto|"
    r"пациента?|患者|病人|被験者|환자"
)
_NUMBER = r"u?id|identifier|no|nr|num|number|nummer|n[uú]mero|n|code|codice|c[oó]digo|key|ref|номер|编号|番号|번호"
_NAME = r"name|nom|nombre|nome|姓名|氏名"
_QUALIFIER = rf"(?:{_NUMBER}|{_NAME}|anon|anonymi[sz]ed|pseudo|study|unique|de|del|du|do)"
_PATIENT_TITLE = re.compile(
    rf"{_QUALIFIER}*(?:{_PERSON}|mrn|pid|ptid|usubjid|nhs|ipp|pseudonym|medicalrecord|病历号|住院号){_QUALIFIER}*"
)
_IDENTIFIER_TITLE = re.compile(rf"(?:{_NUMBER}|{_NAME})(?:\W|$)|.*(?:u?id|\W(?:{_NUMBER})|number|nummer|name)\W*$")
_TRAIT_TITLE = re.compile(
    r"(?<![a-z])(?:site|cent(?:er|re|ro)|zentrum|hospital|klinik|clinic|institution|source|dataset|cohort|country|city|"
    r"sexe?|sexo|gender|geschlecht|age|alter|edad|weight|height|width|size|diameter|area|count|spacing|thickness|"
    r"scanner|vendor|manufacturer|device|model|protocol|modality|sequence|date|year|time|timepoint|visit|session|"
    r"slice|frame|instance|side|eye|view|location|organ|class|label|category|type|grade|stage|score|diagnosis|icd|"
    r"pathology|histology|reader|rater|annotator|doctor|operator|batch|notes?|comments?)s?(?![a-z])"
)
_MEASUREMENT = re.compile(rf"-?\d*[.,]\d*[1-9]\d*|(?:{DATE}|\d\d?/\d\d?/\d+)(?:[ t].*)?")
_CODE = re.compile(r"(?=.*\d)(?:\S{4,}|\D\S+)")
_UNKNOWN = frozenset({"na", "n/a", "#n/a", "nan", "none", "null", "unknown", "-", "?"})
_DITTO = frozenset({'"', "〃", "''", "ditto", "same"})
_MAX_SCATTERED_ROWS = 10


def is_patient_title(title: str) -> bool:
    return bool(_PATIENT_TITLE.fullmatch(plain_title(title)))


def with_listed_patients(cases: Sequence[Case], columns: Mapping[str, Sequence[str]]) -> list[Case]:
    """`columns` holds `group`, and each column that has no other meaning, with one cell for each case."""
    values = {title: _values(cells) for title, cells in columns.items()}
    values = {title: cells for title, cells in values.items() if any(cells)}
    if title := _patient_column(values):
        written = _without_ungrouped_tests(values[title], cases)
        blanks_are_unsure = _repeats_values(written)
        grouped = []
        for case, cell, patient in zip(cases, written, _filled_down(written), strict=True):
            is_inferred = case.group_is_inferred or (blanks_are_unsure and not cell)
            grouped.append(replace(case, group=patient, group_is_inferred=is_inferred) if patient else case)
        return grouped
    grouped = list(cases)
    for title, cells in values.items():
        filled = _filled_down(cells)
        if _seems_to_identify(title, filled):
            grouped = joined_with_care(grouped, filled)
    return grouped


def _values(cells: Sequence[str]) -> list[str | None]:
    """An empty string for a blank cell, and None where the cell says that the value is unknown."""
    texts = [folded(cell).strip("\0") for cell in cells]
    return one_spelling([None if text in _UNKNOWN else "" if text in _DITTO else text for text in texts])


def _patient_column(values: Mapping[str, list[str | None]]) -> str | None:
    """Of the columns that are titled as patients, the one that keeps most together."""

    def rank(title: str) -> tuple[bool, bool, int]:
        count = len(set(filter(None, values[title])))
        return count == 1, bool(re.search(_NAME, folded(title))), count  # Names are blanked, and shared by chance.

    titled = min(filter(is_patient_title, values), key=rank, default=None)
    if "group" not in values:
        return titled
    if not titled:
        return "group"
    # Beside a column of patients, 'group' may well be a study's arm.
    pairs = {pair for pair in zip(values[titled], values["group"], strict=True) if all(pair)}
    keeps_patients_whole = len(pairs) == len({patient for patient, _ in pairs})
    return "group" if keeps_patients_whole and len({group for _, group in pairs}) >= MANY_VALUES else titled


def _without_ungrouped_tests(cells: list[str | None], cases: Sequence[Case]) -> list[str | None]:
    """Test cases without patients at the end of a table, as in a model's split.csv, are no merged cell."""
    last = max(index for index, cell in enumerate(cells) if cell)
    if cases[last].split != "test" and all(case.split == "test" for case in cases[last + 1 :]):
        return [cell if index <= last else None for index, cell in enumerate(cells)]
    return cells


def _repeats_values(cells: Sequence[str | None]) -> bool:
    """A column of merged cells never has one value on two rows running."""
    return any(above and above == below for above, below in pairwise(cells))


def _filled_down(cells: Sequence[str | None]) -> list[str | None]:
    """Merged cells leave a value on their first row alone. A run of blanks too long for that stays unknown."""
    repeats_values = _repeats_values(cells)
    longest_run = max(Counter(filter(None, cells)).values()) if repeats_values else len(cells) // 2
    filled: list[str | None] = []
    for cell, run in groupby(cells):
        length = len(list(run))
        is_between_values = not repeats_values and len(filled) + length < len(cells)
        is_merged = cell == "" and bool(filled) and (length <= longest_run or is_between_values)
        value = filled[-1] if is_merged else cell or None
        filled += [value] * length
    return filled


def _seems_to_identify(title: str, cells: Sequence[str | None]) -> bool:
    """Whether values recur as patients do: many of them, each on a few rows, and neither measures nor categories."""
    words = folded(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", title))
    rows_of = Counter(filter(None, cells))
    is_titled_identifier = bool(_IDENTIFIER_TITLE.match(words))
    fewest_values = 3 if is_titled_identifier else MANY_VALUES
    if _TRAIT_TITLE.search(words) or not fewest_values <= len(rows_of) < rows_of.total():
        return False
    if max(rows_of.values()) > len(cells) / 2 or any(map(_MEASUREMENT.fullmatch, rows_of)):
        return False
    rows_are_adjacent = sum(1 for cell, _ in groupby(cells) if cell) == len(rows_of)
    if is_titled_identifier or rows_are_adjacent or all(map(_CODE.fullmatch, rows_of)):
        return True
    return not any(map(str.isdigit, rows_of)) and rows_of.total() <= _MAX_SCATTERED_ROWS * len(rows_of)
