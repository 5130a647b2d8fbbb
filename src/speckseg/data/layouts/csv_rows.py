"""The rows of a CSV or an Excel workbook as people save it: with any usual separator, titles, gaps and totals."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from speckseg.core.errors import InputError
from speckseg.core.storage import unescape_cell
from speckseg.io.failures import naming_file

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")

_MAX_BYTES = 200_000_000
_MAX_UNPACKED_BYTES = 500_000_000
_MAX_TITLE_ROWS = 20
_TOTAL = re.compile(
    r"(?:grand |sub-?)?(?:total(?:s|e|t)?|totaal|sum|summe|somme|suma|gesamt\w*|count|average|mean|итого|合[计計])"
    r"(?:[ :(][^/\\]*)?",
    re.IGNORECASE,
)
_FILE_NAME = re.compile(r"[/\\][^\W\d]|\.[A-Za-z]{3}")

type Rows = list[tuple[int, list[str]]]

csv.field_size_limit(_MAX_BYTES)  # A cell may hold a whole mask's run lengths.


def plain_title(title: str) -> str:
    return re.sub(r"[\W_]", "", title).casefold()


def read_rows(path: Path, is_header: Callable[[list[str]], bool], without_header: str) -> Rows:
    """The header and the rows that hold anything, each with its line number.

    Of a workbook, it is the one visible sheet that has such a header.
    """
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path}: a table may be {_MAX_BYTES // 10**6} MB at most.")
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        with naming_file(path):
            tables = {name: table for name, rows in _sheets(path) if (table := _from_header(rows, is_header))}
        if len(tables) > 1:
            raise InputError(f"{path}: its sheets {' and '.join(map(repr, tables))} each hold a table. Join them.")
        found = next(iter(tables.values()), None)
    else:
        found = next(filter(None, (_from_header(rows, is_header) for rows in _readings(path))), None)
    if not found:
        raise InputError(f"{path}: {without_header}")
    return found


def _from_header(rows: Rows, is_header: Callable[[list[str]], bool]) -> Rows:
    rows = [(line, row) for line, row in rows if any(row)]
    start = next((index for index, (_, row) in enumerate(rows[:_MAX_TITLE_ROWS]) if is_header(row)), len(rows))
    end = len(rows)
    while end > start + 1 and _is_total(rows[end - 1][1]):
        end -= 1
    return rows[start:end]


def _is_total(row: list[str]) -> bool:
    words = [cell for cell in row if any(map(str.isalpha, cell))]
    return bool(words and _TOTAL.fullmatch(words[0]) and not any(map(_FILE_NAME.search, words)))


def _readings(path: Path) -> Iterator[Rows]:
    """The rows by each separator in turn."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            yield [(reader.line_num, [unescape_cell(cell.strip()) for cell in row]) for row in reader]
    except UnicodeDecodeError:
        raise InputError(f"{path}: the text is not UTF-8. Save it as 'CSV UTF-8', or as .xlsx.") from None
    except csv.Error as error:
        raise InputError(f"{path}: not a valid CSV ({error}). Check its quotes.") from None


def _sheets(path: Path) -> Iterator[tuple[str, Rows]]:
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise InputError(f"a workbook may unpack to {_MAX_UNPACKED_BYTES // 10**6} MB at most. Save it as a CSV.")
    # openpyxl warns of each feature that it does not keep, though nothing is written.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # Some programs state a wrong size.
                rows = enumerate(sheet.iter_rows(values_only=True), 1)
                yield sheet.title, [(line, list(map(_cell_text, row))) for line, row in rows if row]


def _cell_text(value: object) -> str:
    """As a CSV would hold it, with dates as ISO writes them."""
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).strip()
