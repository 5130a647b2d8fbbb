"""The rows of a CSV as spreadsheets save it: with any usual separator, title rows and empty rows."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path

from speckseg.core.errors import InputError
from speckseg.core.storage import unescape_cell

_MAX_BYTES = 200_000_000
_MAX_TITLE_ROWS = 20


def plain_title(title: str) -> str:
    return re.sub(r"[\W_]", "", title).casefold()


def read_rows(path: Path, is_header: Callable[[list[str]], bool], without_header: str) -> list[tuple[int, list[str]]]:
    """The header and the rows that hold anything, each with its line number."""
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path}: a table may be {_MAX_BYTES // 10**6} MB at most.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            rows = [(reader.line_num, [unescape_cell(cell.strip()) for cell in row]) for row in reader]
            rows = [(line, row) for line, row in rows if any(row)]
            for start, (_, row) in enumerate(rows[:_MAX_TITLE_ROWS]):
                if is_header(row):
                    return rows[start:]
    except UnicodeDecodeError:
        raise InputError(f"{path}: the text is not UTF-8. Save it as 'CSV UTF-8'.") from None
    except csv.Error as error:
        raise InputError(f"{path}: not a valid CSV ({error}). Check its quotes.") from None
    raise InputError(f"{path}: {without_header}")
