"""A data set as a CSV, one row a case."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from speckseg.datasets.cases import MAX_CASES, ONLY_CHANNEL, Case, Dataset
from speckseg.datasets.csv_rows import plain_title, read_rows
from speckseg.datasets.names import SPLIT_WORDS, distinct_names, folded
from speckseg.errors import InputError, raise_problems
from speckseg.storage import link, write_csv

_WITHOUT_HEADER = "no header with a column 'image' (or 'image_NAME') was found. Add one: image,mask"
_IMAGE_COLUMN = re.compile(r"image(?:[_ ](.+))?", re.IGNORECASE)
_OTHER_COLUMNS = ("case", "mask", "group", "split", "fold")
_ALIKE_TITLES = 0.75
_SYNONYMS = {
    "group": ("patient", "patientid", "subject", "subjectid", "groupid"),
    "mask": ("seg", "segmentation", "label"),
}


def read_table(path: Path) -> Dataset:
    (_, header), *rows = read_rows(path, _is_header, _WITHOUT_HEADER)
    channels = {
        index: match[1] or ONLY_CHANNEL
        for index, title in enumerate(header)
        if (match := _IMAGE_COLUMN.fullmatch(title))
    }
    if ONLY_CHANNEL in channels.values():  # Beside `image`, a column such as image_id is a note.
        channels = {index: name for index, name in channels.items() if name == ONLY_CHANNEL}
    titles = _titles(header, [row for _, row in rows])
    repeated = Counter([*channels.values(), *(title for title in titles if title in _OTHER_COLUMNS)])
    raise_problems([f"{path}: two columns give '{title}'. Keep one." for title, n in repeated.items() if n > 1])
    _require_no_slip(path, header, titles)

    cases, problems = [], []
    for line, row in rows:
        cells = row + [""] * (len(header) - len(row))
        if cells[: len(header)] == header:  # Tables that were pasted together repeat it.
            continue
        try:
            if any(cells[len(header) :]):
                raise InputError("it has more cells than the header. Put names that hold the separator in quotes.")
            images = {name: _file(path, cells[index], header[index]) for index, name in channels.items()}
            cases.append(_case(path, images, dict(zip(titles, cells, strict=False))))
        except InputError as error:
            problems.append(f"{path}, line {line}: {error}")
    raise_problems(problems)
    if not 0 < len(cases) <= MAX_CASES:
        raise InputError(f"{path}: it lists {len(cases):,} cases, and a table takes 1 to {MAX_CASES:,}.")

    listed = Counter(case.first_image for case in cases)
    raise_problems([f"{path}: {image} is listed {n} times. Keep one row." for image, n in listed.items() if n > 1])
    by_file = distinct_names([case.first_image for case in cases])
    cases = [replace(case, name=case.name or name) for case, name in zip(cases, by_file, strict=True)]
    named = Counter(case.name.casefold() for case in cases)
    advice = "Give each row its own name, and put the patient under 'group'."
    raise_problems([f"{path}: {n} rows have the case '{name}'. {advice}" for name, n in named.items() if n > 1])
    return Dataset(path, cases)


def write_table(path: Path, cases: Sequence[Case]) -> None:
    """Write cases that share their channel names as a table that `read_table` reads back."""
    rows = [
        {"case": case.name}
        | {
            "image" if name == ONLY_CHANNEL else f"image_{name}": link(file, path.parent)
            for name, file in case.images.items()
        }
        | {
            "mask": case.mask and link(case.mask, path.parent),
            "group": case.group,
            "split": case.split,
            "fold": case.fold,
        }
        for case in cases
    ]
    write_csv(path, list(rows[0]), rows)


def _titles(header: list[str], rows: list[list[str]]) -> list[str]:
    """The columns' standard names. Passing over the patients or the split under another title would leak cases."""
    titles = list(map(plain_title, header))
    for name, synonyms in _SYNONYMS.items():
        if name not in titles and (found := [title for title in synonyms if title in titles]):
            titles[titles.index(found[0])] = name
    for index, title in enumerate(titles):
        cells = {row[index].casefold() for row in rows if index < len(row) and row[index]}
        if "split" not in titles and title not in _OTHER_COLUMNS and cells and cells <= SPLIT_WORDS.keys():
            titles[index] = "split"
    return titles


def _require_no_slip(path: Path, header: list[str], titles: list[str]) -> None:
    """Other columns are passed over, so a mistyped 'group' would silently let patients cross the split."""
    absent = [
        word for name in _OTHER_COLUMNS[1:] if name not in titles for word in (name, *_SYNONYMS.get(name, ())[:2])
    ]
    for typed, title in zip(header, titles, strict=True):
        alike = [word for word in absent if abs(len(word) - len(title)) <= 1 and word[0] == title[:1]]
        if title not in _OTHER_COLUMNS and (nearest := difflib.get_close_matches(title, alike, 1, _ALIKE_TITLES)):
            raise InputError(f"{path}: unknown column '{typed}'. Did you mean '{nearest[0]}'? If not, rename it.")


def _is_header(row: list[str]) -> bool:
    titles = [cell for cell in row if cell]
    if len(titles) == 1:  # Not a title such as "Image list", and not a header split by the wrong separator.
        return bool(re.fullmatch(r"image(_\w+)?", titles[0], re.IGNORECASE))
    return any(_IMAGE_COLUMN.fullmatch(title) and "." not in title for title in titles)


def _file(table: Path, cell: str, column: str) -> Path:
    if not cell:
        raise InputError(f"'{column}' is empty. Name a file, or delete the row.")
    return table.parent / cell.replace("\\", "/")


def _case(table: Path, images: dict[str, Path], cells: dict[str, str]) -> Case:
    split, fold = cells.get("split", "").casefold(), cells.get("fold", "")
    if split and split not in SPLIT_WORDS:
        raise InputError(f"the split is '{split}'. Use train, val or test.")
    whole_fold = re.fullmatch(r"(\d{1,6})(?:[.,]0*)?", fold)
    if fold and not whole_fold:
        raise InputError(f"the fold is '{fold}'. Use a whole number from 0.")
    return Case(
        name=cells.get("case", ""),
        images=images,
        mask=_file(table, cells["mask"], "mask") if cells.get("mask") else None,
        group=folded(cells.get("group", "")).strip("\0") or None,
        split=SPLIT_WORDS.get(split),
        fold=int(whole_fold[1]) if whole_fold else None,
    )
