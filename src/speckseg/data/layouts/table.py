"""A data set as a CSV or an Excel sheet, one row a case."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from speckseg.core.errors import InputError, raise_problems
from speckseg.core.storage import link, write_csv
from speckseg.data.cases import MAX_CASES, ONLY_CHANNEL, Case, Dataset
from speckseg.data.layouts.csv_rows import plain_title, read_rows
from speckseg.data.layouts.file_columns import channel_columns, class_columns, is_header, lists_files, mask_columns
from speckseg.data.masks.entries import entry_path
from speckseg.data.names import SPLIT_WORDS, distinct_names, folded
from speckseg.data.patients.columns import is_patient_title, with_listed_patients
from speckseg.data.patients.groups import joined_with_care, without_identifiers
from speckseg.data.patients.name_structure import infer_patients

_WITHOUT_HEADER = "no header with a column 'image' (or 'image_NAME') was found. Add one: image,mask"
_OTHER_COLUMNS = ("case", "mask", "group", "split", "fold")
_INFERRED_COLUMN = "group_is_inferred"
_FURTHER_MASK_TITLE = re.compile(r"mask\d+")
_MASK_LIKE_TITLE = re.compile(r"mask|label|seg|truth|annotation|^gt")
_ALIKE_TITLES = 0.75


@dataclass(frozen=True)
class Listing:
    """A table's rows as they stand, each with its line and its files."""

    header: list[str]
    titles: list[str]
    """The columns' standard names."""
    named_columns: frozenset[int]
    """Those that give a channel or a class."""
    lines: list[int]
    rows: list[list[str]]
    cases: list[Case]


def read_listing(path: Path) -> Listing:
    (_, header), *rows = read_rows(path, is_header, _WITHOUT_HEADER)
    columns = [[row[index] for _, row in rows if index < len(row) and row[index]] for index in range(len(header))]
    file_columns = [index for index, cells in enumerate(columns) if lists_files(path.parent, cells)]
    channels = channel_columns(header, file_columns)
    titles = _titles(header, columns, mask_columns(header, file_columns))
    classes = {} if "mask" in titles else class_columns(header, file_columns)
    repeated = Counter([*channels.values(), *map(folded, classes.values()), *filter(_has_meaning, titles)])
    raise_problems([f"{path}: two columns give '{title}'. Keep one." for title, n in repeated.items() if n > 1])
    _require_no_slip(path, header, titles)

    cases, lines, kept_rows, problems = [], [], [], []
    for line, row in rows:
        cells = row + [""] * (len(header) - len(row))
        if cells[: len(header)] == header:  # Tables that were pasted together repeat it.
            continue
        try:
            if any(cells[len(header) :]):
                raise InputError("it has more cells than the header. Put names that hold the separator in quotes.")
            images = {name: _file(path, cells[index], header[index]) for index, name in channels.items()}
            case = _case(path, images, dict(zip(titles, cells, strict=False)))
            by_class = {name: _file(path, cells[index], name) for index, name in classes.items() if cells[index]}
            cases.append(case.with_masks([entry_path(file, name) for name, file in by_class.items()] or case.masks))
            lines.append(line)
            kept_rows.append(cells)
        except InputError as error:
            problems.append(f"{path}, line {line}: {error}")
    raise_problems(problems)
    if not 0 < len(cases) <= MAX_CASES:
        raise InputError(f"{path}: it lists {len(cases):,} cases, and a table takes 1 to {MAX_CASES:,}.")
    return Listing(header, titles, frozenset(channels | classes), lines, kept_rows, cases)


def read_table(path: Path) -> Dataset:
    listing = read_listing(path)
    header, cases, kept_rows = listing.header, listing.cases, listing.rows
    listed = Counter(case.first_image for case in cases)
    raise_problems([f"{path}: {image} is listed {n} times. Keep one row." for image, n in listed.items() if n > 1])
    by_file = distinct_names([case.first_image for case in cases])
    has_names = all(case.name for case in cases)
    cases = [replace(case, name=case.name or name) for case, name in zip(cases, by_file, strict=True)]
    named = Counter(case.name.casefold() for case in cases)
    advice = "Give each row a different name, and put the patient under 'group'."
    raise_problems([f"{path}: {n} rows have the case '{name}'. {advice}" for name, n in named.items() if n > 1])

    notes = {}
    for index, title in enumerate(listing.titles):
        if title == "group":
            notes[title] = [row[index] for row in kept_rows]
        elif index not in listing.named_columns and not _has_meaning(title):
            notes[header[index] or f"column {index + 1}"] = [row[index] for row in kept_rows]
    cases = with_listed_patients(_with_merged_sides(cases), notes)
    if has_names and not any(case.group for case in cases):
        cases = joined_with_care(cases, infer_patients([[case.name] for case in cases], are_volumes=False))
    return Dataset(path, cases, [] if any(case.mask for case in cases) else _untitled_masks(path, notes))


def write_table(path: Path, cases: Sequence[Case], home: Path | None = None) -> None:
    """Write cases that share their channel names as a table that `read_table` reads back, less identifiers.

    `home` is the folder in which the table will lie, if it is moved.
    """
    # A blank group would be read as a merged cell.
    cases = [case if case.group else replace(case, group=f"of {case.name}", group_is_inferred=True) for case in cases]
    rows = [_row(case, home or path.parent) for case in without_identifiers(cases)]
    widest = max(rows, key=len)
    write_csv(path, list(widest), rows)


def _row(case: Case, folder: Path) -> dict[str, object]:
    row: dict[str, object] = {"case": case.name}
    for name, file in case.images.items():
        row["image" if name == ONLY_CHANNEL else f"image_{name}"] = link(file, folder)
    mask = case.mask or case.prompt_file
    row["mask"] = link(mask, folder) if mask else None
    for number, file in enumerate(case.further_masks, 2):
        row[f"mask_{number}"] = link(file, folder)
    inferred = "yes" if case.group_is_inferred else None
    return row | {"group": case.group, "split": case.split, "fold": case.fold, _INFERRED_COLUMN: inferred}


def _has_meaning(title: str) -> bool:
    return title in (*_OTHER_COLUMNS, plain_title(_INFERRED_COLUMN)) or bool(_FURTHER_MASK_TITLE.fullmatch(title))


def _with_merged_sides(cases: list[Case]) -> list[Case]:
    """A split or a fold that is written once, at the head of its rows, is a merged cell that holds for all of them."""
    splits = _blocks([case.split for case in cases])
    folds = _blocks([case.fold for case in cases])
    return [replace(case, split=split, fold=fold) for case, split, fold in zip(cases, splits, folds, strict=True)]


def _blocks[Cell](cells: list[Cell | None]) -> list[Cell | None]:
    written = [cell for cell in cells if cell is not None]
    if cells[0] is None or not 1 < len(written) == len(set(written)):
        return cells
    filled: list[Cell | None] = []
    for cell in cells:
        filled.append(filled[-1] if cell is None else cell)
    return filled


def _untitled_masks(path: Path, notes: Mapping[str, Sequence[str]]) -> list[str]:
    return [
        f"{path}: the column '{title}' seems to list masks, but its title is not 'mask' or 'mask_NAME'. Rename it."
        for title, cells in notes.items()
        if _MASK_LIKE_TITLE.search(plain_title(title)) and lists_files(path.parent, [cell for cell in cells if cell])
    ]


def _titles(header: list[str], columns: list[list[str]], of_masks: Sequence[int]) -> list[str]:
    """The columns' standard names. Passing over the patients or the split under another title would leak cases."""
    titles = list(map(plain_title, header))
    if "group" not in titles and "groupid" in titles:
        titles[titles.index("groupid")] = "group"
    for index in of_masks:
        titles[index] = "mask"
    for index, title in enumerate(titles):
        cells = set(map(str.casefold, columns[index]))
        if "split" not in titles and title not in _OTHER_COLUMNS and cells and cells <= SPLIT_WORDS.keys():
            titles[index] = "split"
    return titles


def _require_no_slip(path: Path, header: list[str], titles: list[str]) -> None:
    """Other columns are passed over, so a mistyped 'group' would silently let patients cross the split."""
    expected = {"mask": ("mask", "seg", "segmentation"), "split": ("split",), "fold": ("fold",)}
    if not any(map(is_patient_title, titles)):
        expected["group"] = ("group", "patient", "patientid")
    absent = [word for name, words in expected.items() if name not in titles for word in words]
    for typed, title in zip(header, titles, strict=True):
        alike = [word for word in absent if abs(len(word) - len(title)) <= 1 and word[0] == title[:1]]
        if not _has_meaning(title) and (nearest := difflib.get_close_matches(title, alike, 1, _ALIKE_TITLES)):
            raise InputError(f"{path}: unknown column '{typed}'. Did you mean '{nearest[0]}'? If not, rename it.")


def _file(table: Path, cell: str, column: str) -> Path:
    if not cell:
        raise InputError(f"'{column}' is empty. Name a file, or delete the row.")
    listed = Path(cell.replace("\\", "/"))
    return table.parent / listed if cell.isascii() else _as_on_disk(table.parent, listed)


def _as_on_disk(folder: Path, listed: Path) -> Path:
    """macOS stores an accent apart from its letter (NFD), while typed text joins them (NFC)."""
    path = folder
    for part in listed.parts:
        spellings = (part, unicodedata.normalize("NFC", part), unicodedata.normalize("NFD", part))
        path /= next((name for name in spellings if (path / name).exists()), part)
    return path


def _case(table: Path, images: dict[str, Path], cells: dict[str, str]) -> Case:
    split = cells.get("split", "").casefold()
    fold = cells.get("fold", "")
    if split and split not in SPLIT_WORDS:
        raise InputError(f"the split is '{split}'. Use train, val or test.")
    whole_fold = re.fullmatch(r"(\d{1,6})(?:[.,]0*)?", fold)
    if fold and not whole_fold:
        raise InputError(f"the fold is '{fold}'. Use a whole number from 0.")
    masks = [
        _file(table, cell, title)
        for title, cell in sorted(cells.items(), key=lambda pair: pair[0] != "mask")
        if cell and (title == "mask" or _FURTHER_MASK_TITLE.fullmatch(title))
    ]
    return Case(
        name=cells.get("case", ""),
        images=images,
        mask=masks[0] if masks else None,
        split=SPLIT_WORDS.get(split),
        fold=int(whole_fold[1]) if whole_fold else None,
        further_masks=tuple(masks[1:]),
        group_is_inferred=cells.get(plain_title(_INFERRED_COLUMN), "").casefold() == "yes",
    )
