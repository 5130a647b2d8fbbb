"""Paths of masks that are no plain file. FILE/@ENTRY goes wherever a mask's path goes, into tables too.

In a file that annotates many images, the entry is an image. In a mask file of one class, it is that class's name.
"""

import re
from pathlib import Path
from urllib.parse import quote, unquote

from speckseg.io.files import extension, is_dicom

_MARK = "@"
_HEALTHY = "@@healthy"
_UNSAFE_IN_NAME = re.compile(r'[%@<>:"/\\|?*\x00-\x1f]')


def entry_path(file: Path, entry: str) -> Path:
    return file / (_MARK + _UNSAFE_IN_NAME.sub(lambda match: quote(match[0], safe=""), entry))


def split_entry(path: Path) -> tuple[Path, str | None]:
    """The file, and the entry if the path names one."""
    if path.name.startswith(_MARK) and path.name != _HEALTHY and not path.parent.is_dir():
        return path.parent, unquote(path.name.removeprefix(_MARK))
    return path, None


def class_name_of(path: Path) -> str | None:
    """The class that a mask file stands for, if its path names one."""
    file, entry = split_entry(path)
    return entry if entry is not None and (extension(file) or is_dicom(file)) else None


def healthy_mask(image: Path) -> Path:
    """The path that stands for an empty mask of the image."""
    return image / _HEALTHY


def is_healthy_mask(path: Path) -> bool:
    return path.name == _HEALTHY


def mask_file(path: Path) -> Path | None:
    """The file that holds a mask. None for an image that only counts as healthy."""
    return None if is_healthy_mask(path) else split_entry(path)[0]
