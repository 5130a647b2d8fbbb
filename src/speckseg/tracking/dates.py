"""A column of dates, however it is spelled. A date that could be two is refused."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, time, timedelta

from speckseg.core.errors import raise_problems

_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_YEARS = range(1900, 2100)
_LAST_CENTURY_FROM = 69
_PROBLEMS_SHOWN = 5
# In English, German, French, Spanish, Italian, Portuguese and Dutch, without accents.
_MONTH_STARTS = (
    *("jan|ene|gen", "fe[bv]", "mar|mrz|maa|mrt", "a[pbv]r", "ma[iyg]|mei", "jun|juin|giu"),
    *("jul|juil|lug", "aug|aou|ago", "se[pt]", "o[ckut]t", "nov", "d[ei][cz]"),
)
_FILLER = re.compile(r"st|nd|rd|th|er|of|de|del|at|t|(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|[^a-z]+")
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? *(?:([ap])\.?m\.?)? *(?:z|utc|gmt)?(?:[+-]\d\d:?\d\d)?")
_ORDERS = ("ymd", "dmy", "mdy")


def read_dates(cells: Mapping[str, str]) -> list[datetime]:
    """`cells` holds each one's text under its place. The other dates may show whether the day or the month is first."""
    readings = {place: _readings(text) for place, text in cells.items()}
    unreadable = [place for place, found in readings.items() if not found]
    raise_problems(
        [f"{place}: '{cells[place]}' is no date. Write it as 2024-03-31." for place in unreadable[:_PROBLEMS_SHOWN]]
    )
    numeric = [found for found in readings.values() if found.keys() <= set(_ORDERS)]
    orders = {order for order in _ORDERS if all(order in found for found in numeric)} or set(_ORDERS)
    dates = []
    for place, found in readings.items():
        possible = sorted({date for order, date in found.items() if order in orders} or set(found.values()))
        if len(possible) > 1:
            either = " or ".join(f"{date.day} {date:%B %Y}" for date in possible)
            raise_problems([f"{place}: '{cells[place]}' could be {either}. Write the dates as 2024-03-31."])
        dates.append(possible[0])
    return dates


def _readings(cell: str) -> dict[str, datetime]:
    """By the order of year, month and day that gives each. A spelling that leaves no doubt has no order."""
    text = "".join(sign for sign in unicodedata.normalize("NFKD", cell.casefold()) if not unicodedata.combining(sign))
    if serial := re.fullmatch(r"(\d{5})(?:[.,](\d+))?", text):
        return {"": _SPREADSHEET_EPOCH + timedelta(seconds=round(86400 * float(f"{serial[1]}.{serial[2] or 0}")))}
    text = re.sub(r"^(\d{8})[t ]?(\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4", text)  # As DICOM writes it.
    clock = _CLOCK.search(text)
    readings = {}
    for order, (year, month, day) in _fields(_CLOCK.sub(" ", text)).items():
        with suppress(ValueError):
            if len(year) in (2, 4) and (full_year := _full_year(year)) in _YEARS and max(len(month), len(day)) <= 2:
                readings[order] = datetime.combine(datetime(full_year, int(month), int(day)), _time(clock))
    return readings


def _fields(text: str) -> dict[str, tuple[str, str, str]]:
    """The year, month and day by each order that the text may be in."""
    numbers = re.findall(r"[0-9]+", text)
    words = [word for word in re.findall(r"[^\W\d_]+", text) if not _FILLER.fullmatch(word)]
    months = [str(number) for word in words for number, start in enumerate(_MONTH_STARTS, 1) if re.match(start, word)]
    if len(words) == len(months) == 1 and len(numbers) == 2:
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        return {"": (year, months[0], day)}
    if words:
        return {}
    if len(numbers) == 1 and len(digits := numbers[0]) == 8:
        numbers = [digits[:4], digits[4:6], digits[6:]]
        if int(numbers[0]) not in _YEARS or int(numbers[1]) > 12:
            numbers = [digits[:2], digits[2:4], digits[4:]]
    if len(numbers) != 3:
        return {}
    first, second, third = numbers
    if len(first) == 4:
        return {"": (first, second, third)}
    return {"ymd": (first, second, third), "dmy": (third, second, first), "mdy": (third, first, second)}


def _full_year(year: str) -> int:
    if len(year) == 4:
        return int(year)
    return int(year) + (1900 if int(year) >= _LAST_CENTURY_FROM else 2000)


def _time(clock: re.Match[str] | None) -> time:
    if clock is None:
        return time()
    hour = int(clock[1])
    if clock[4]:
        hour = hour % 12 + (12 if clock[4] == "p" else 0)
    return time(hour, int(clock[2]), int(clock[3] or 0))
