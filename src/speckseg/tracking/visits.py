"""VISITS.csv: whose scans there are, and of when."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from speckseg.core.errors import InputError, raise_problems
from speckseg.data.cases import Case
from speckseg.data.layouts.csv_rows import plain_title
from speckseg.data.layouts.table import Listing, read_listing
from speckseg.data.names import folded
from speckseg.data.patients.columns import is_patient_title
from speckseg.data.patients.groups import one_spelling
from speckseg.tracking.dates import read_dates

MAX_VISITS = 200
_DATE_TITLE = re.compile(r"(?!.*(?:birth|geburt|naissance|nacimiento|update)).*(?:date|datum|fecha)")
_EXAMPLE = "The header should be: group,date,image,mask"


@dataclass(frozen=True)
class Visit:
    group: str
    time: datetime
    date: str
    """As ISO writes it, with the time only where the patient has two visits that day."""
    case: Case


def read_visits(path: Path) -> dict[str, list[Visit]]:
    """Each patient's visits, from the first."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Give a table with one row a visit. {_EXAMPLE}")
    listing = read_listing(path)
    places = [f"{path}, line {line}" for line in listing.lines]
    times = read_dates(dict(zip(places, _date_cells(path, listing), strict=True)))
    patients: dict[str, list[Visit]] = defaultdict(list)
    for group, time, case in zip(_groups(path, listing), times, listing.cases, strict=True):
        patients[group].append(Visit(group, time, f"{time:%Y-%m-%d}", case))
    problems = []
    for group, visits in patients.items():
        if len(visits) > MAX_VISITS:
            problems.append(f"{path}: '{group}' has {len(visits)} visits, and a patient may have {MAX_VISITS}.")
        problems += [
            f"{path}: '{group}' has {count} rows of {time:%Y-%m-%d}. Give each eye or body part a group of its own, "
            "list channels in image_NAME columns, or add the time of day."
            for time, count in Counter(visit.time for visit in visits).items()
            if count > 1
        ]
    raise_problems(problems)
    return {group: _in_order(visits) for group, visits in patients.items()}


def _in_order(visits: Sequence[Visit]) -> list[Visit]:
    days = Counter(visit.date for visit in visits)
    ordered = sorted(visits, key=lambda visit: visit.time)
    return [replace(visit, date=visit.time.isoformat()) if days[visit.date] > 1 else visit for visit in ordered]


def _date_cells(path: Path, listing: Listing) -> list[str]:
    titles = list(map(plain_title, listing.header))
    columns = [index for index, title in enumerate(titles) if title == "date"]
    columns = columns or [index for index, title in enumerate(titles) if _DATE_TITLE.match(title)]
    if not columns:
        raise InputError(f"{path}: it has no column 'date'. {_EXAMPLE}")
    if len(columns) > 1:
        names = " and ".join(f"'{listing.header[index]}'" for index in columns)
        raise InputError(f"{path}: the columns {names} hold dates. Title only that of the scans 'date'.")
    return [row[columns[0]] for row in listing.rows]


def _groups(path: Path, listing: Listing) -> list[str]:
    """Of the columns that may name the patient, the finest: 'group' may be a study's arm, or one eye of a patient."""
    titles = list(map(plain_title, listing.header))
    columns = [index for index, title in enumerate(titles) if title in ("group", "groupid")]
    columns += [index for index, title in enumerate(titles) if is_patient_title(title)]
    named = [[row[index] for row in listing.rows] for index in columns if listing.rows[0][index]]
    if not named:
        raise InputError(f"{path}: it has no column 'group' that names the patient from the first row on. {_EXAMPLE}")
    cells = max(named, key=lambda cells: len(set(cells) - {""}))
    spellings: dict[str | None, str] = {}
    groups: list[str] = []
    for cell, patient in zip(cells, one_spelling(list(map(folded, cells))), strict=True):
        groups.append(spellings.setdefault(patient, cell) if cell else groups[-1])  # A blank is a merged cell.
    return groups
