"""Kaggle's run-length CSV: pairs of a start and a length, down the columns, with the first pixel as 1."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array, expanded_ranges
from speckseg.core.errors import InputError
from speckseg.data.annotations.parsing import naming_entry, read_head
from speckseg.data.annotations.runs import from_columns
from speckseg.data.annotations.sheet import NO_POINTS, UNNAMED, Shape, Sheet, Size
from speckseg.data.layouts.csv_rows import plain_title, read_rows

_RUN_TITLE = re.compile(r"(?:mask)?rle.*|(?:encoded)?pixels|encoding|annotation|segmentation|mask")
_IMAGE_TITLES = ("imageid", "imageidclassid", "imagelabel", "image", "imagename", "filename", "img", "id")
_CLASS_TITLES = ("classid", "class", "classname", "category", "label", "celltype", "organ")
_RUNS_IN_CELL = re.compile(rb'[,;\t|]"? *\d+ \d+(?: \d+)*"? *(?:[,;\t|\r\n]|\Z)')
_IMAGE_AND_CLASS = re.compile(r"(.+\.[A-Za-z]{3,4})_(.+)")
_NO_RUNS = ("", "-1", "nan", "na", "-")
_SEARCHED_BYTES = 2**20
_MIN_RUNS_TO_TELL = 5
_MIN_SIDE_DIFFERENCE_PX = 8


def read(path: Path) -> list[Sheet] | None:
    head = read_head(path, _SEARCHED_BYTES)
    if not _RUNS_IN_CELL.search(head) and b"EncodedPixels" not in head:
        return None
    if not any(_is_header(re.split("[,;\t|]", line)) for line in head.decode("ascii", "ignore").splitlines()[:20]):
        return None
    (_, header), *rows = read_rows(path, _is_header, "no header with ImageId and EncodedPixels was found. Add one.")
    titles = list(map(plain_title, header))
    run_title = max(filter(_RUN_TITLE.fullmatch, titles), key=lambda title: "rle" in title or "encod" in title)
    table = [(line, dict(zip(titles, row, strict=False))) for line, row in rows if row != header]
    # A table of mask files may have such a title, and such numbers in another column.
    filled = [cells[run_title] for _, cells in table if cells.get(run_title)]
    if 2 * sum(bool(re.search(r"[./\\]", text)) for text in filled) > len(filled):
        return None
    shapes: dict[str, list[Shape]] = defaultdict(list)
    for line, cells in table:
        with naming_entry(path, entry := f"line {line}"):
            image, name = _image_and_class(cells)
            shapes[image] += _shapes(cells.get(run_title, ""), name, entry)
    names = sorted({shape.name for found in shapes.values() for shape in found})
    numbers = {name: int(name) if name.isdecimal() else number for number, name in enumerate(names, 1)}
    return [Sheet(path, (image,), found, entry=image, numbers=numbers) for image, found in shapes.items()]


def _is_header(row: Sequence[str]) -> bool:
    titles = list(map(plain_title, row))
    return any(map(_RUN_TITLE.fullmatch, titles)) and not set(titles).isdisjoint(_IMAGE_TITLES)


def _image_and_class(cells: dict[str, str]) -> tuple[str, str]:
    image = next((cells[title] for title in _IMAGE_TITLES if title in cells), "").replace("\\", "/")
    if not image:
        raise ValueError("it names no image")
    if "subject" in cells and "img" in cells:
        image = f"{cells['subject']}_{image}"
    if both := _IMAGE_AND_CLASS.fullmatch(image):
        return both[1], both[2]
    name = next((cells[title] for title in _CLASS_TITLES if cells.get(title)), UNNAMED)
    return image, name.removesuffix(".0")


def _shapes(text: str, name: str, entry: str) -> list[Shape]:
    if text.casefold() in _NO_RUNS:
        return []
    numbers = np.array(text.split(), np.int64)
    starts, lengths = numbers[::2] - 1, numbers[1::2]
    if len(starts) != len(lengths) or starts.min() < 0 or lengths.min() < 0:
        raise ValueError("its runs are not pairs of a start, from 1, and a length")
    if (starts[1:] < (starts + lengths)[:-1]).any():
        raise ValueError("its runs overlap or go backwards, as they do if each start counts from the run before")
    return [Shape(name, entry, "outline", NO_POINTS, partial(_pixels, starts, lengths))]


def _pixels(starts: Array, lengths: Array, size: Size) -> Array:
    height, width = size
    if int(starts[-1]) + int(lengths[-1]) > height * width:
        raise InputError(f"its runs reach beyond its image's {width}x{height} pixels. Check that they belong together.")
    if len(starts) >= _MIN_RUNS_TO_TELL and abs(height - width) >= _MIN_SIDE_DIFFERENCE_PX:
        steps = np.diff(starts)
        if np.mean(np.abs(steps - width) <= 1) > 0.5 and not (np.abs(steps - height) <= 1).any():
            raise InputError("its runs follow the image's rows. Encode them down the columns, or save masks.")
    return from_columns(expanded_ranges(starts, lengths)[1], size)
