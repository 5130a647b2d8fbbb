"""Which of a table's columns list images, and which list masks, by their titles and their cells."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from speckseg.data.annotations.files import is_annotation
from speckseg.data.cases import ONLY_CHANNEL
from speckseg.data.layouts.csv_rows import plain_title
from speckseg.io.files import extension

_FILE = r"(?:file[ _-]?(?:name|path)|file|path|location)s?"
_IMAGE_TITLE = re.compile(rf"(?:image|img)s?(?:[ _-]?{_FILE}|[_ ](.+?)(?:[ _-]{_FILE})?)?", re.IGNORECASE)
_OTHER_IMAGE_TITLE = re.compile(rf"(?:scan|volume|photo|picture|input)s?(?:[ _-]?{_FILE})?|{_FILE}", re.IGNORECASE)
_CLASS_TITLE = re.compile(rf"mask[_ ](?!\d+$)(.+?)(?:[ _-]{_FILE})?", re.IGNORECASE)
_MASK_TITLE = re.compile(rf"(?:mask|seg|segmentation|label|gt|groundtruth|annotation)s?(?:{_FILE}|name)?")
_FIRST_MASK_TITLES = ("mask", "seg", "segmentation", "label")
_SAMPLED_CELLS = 20


def is_header(row: list[str]) -> bool:
    titles = [cell for cell in row if cell]
    if len(titles) == 1:  # Not a title such as "Image list", and not a header split by the wrong separator.
        return bool(re.fullmatch(rf"image(_\w+| ?{_FILE})?", titles[0], re.IGNORECASE))
    if any(_IMAGE_TITLE.fullmatch(title) and "." not in title for title in titles):
        return True
    has_masks = any(_MASK_TITLE.fullmatch(plain_title(title)) or _CLASS_TITLE.fullmatch(title) for title in titles)
    return has_masks and any(map(_OTHER_IMAGE_TITLE.fullmatch, titles))


def lists_files(folder: Path, cells: Sequence[str]) -> bool:
    """By their endings or, since DICOM needs none, by their being there."""
    paths = [folder / cell.replace("\\", "/") for cell in cells[:_SAMPLED_CELLS] if cell.strip("./")]
    # Path.exists may raise for a note that is too long to be a name.
    return any(extension(path) or is_annotation(path) or os.path.exists(path) for path in paths)  # noqa: PTH110


def channel_columns(header: Sequence[str], file_columns: Sequence[int]) -> dict[int, str]:
    """The channel that each column of images gives."""
    channels = {
        index: match[1] or ONLY_CHANNEL
        for index, title in enumerate(header)
        if (match := _IMAGE_TITLE.fullmatch(title))
    }
    if channels.keys().isdisjoint(file_columns):
        others = [index for index, title in enumerate(header) if _OTHER_IMAGE_TITLE.fullmatch(title)]
        with_files = [index for index in others if index in file_columns]
        channels = dict.fromkeys(with_files, ONLY_CHANNEL) or channels or dict.fromkeys(others, ONLY_CHANNEL)
    # Beside a column of images, one such as image_id is a note.
    if plain := [index for index, name in channels.items() if name == ONLY_CHANNEL]:
        with_files = [index for index in plain if index in file_columns] or plain
        exact = [index for index in with_files if plain_title(header[index]) == ONLY_CHANNEL]
        with_folders = [index for index in with_files if plain_title(header[index]).endswith("path")]
        return dict.fromkeys(exact or with_folders or with_files, ONLY_CHANNEL)
    return {index: name for index, name in channels.items() if index in file_columns} or channels


def mask_columns(header: Sequence[str], file_columns: Sequence[int]) -> list[int]:
    """Those that stand for 'mask' under another title. A column 'label' may as well hold diagnoses."""
    titles = list(map(plain_title, header))
    if "mask" in titles:
        return []
    found = [index for index in file_columns if _MASK_TITLE.fullmatch(titles[index])]
    preferred = [index for title in _FIRST_MASK_TITLES for index in found if titles[index] == title]
    return preferred[:1] or [index for index in found if titles[index].endswith("path")] or found


def class_columns(header: Sequence[str], file_columns: Sequence[int]) -> dict[int, str]:
    """The class that each column mask_NAME gives."""
    return {index: match[1] for index in file_columns if (match := _CLASS_TITLE.fullmatch(header[index]))}
