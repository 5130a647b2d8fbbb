"""What SimpleITK does not tell of an NRRD or MetaImage header: its data files and its units."""

import itertools
import os
import re
from dataclasses import dataclass
from pathlib import Path

_NUMBERED_FILES = re.compile(r"(.*%\d*d.*?)\s+(-?\d+)\s+(-?\d+)\s+(-?\d+)(?:\s+\d+)?")
_LISTED_FILES = re.compile(r"LIST(\s+\w+)?")


@dataclass(frozen=True)
class TextHeader:
    data_files: tuple[str, ...]
    """As the header spells them, from its folder. Empty if the voxels follow the header."""
    units: tuple[str, ...]
    """Of each axis of space, as far as they are stated."""


@dataclass(frozen=True)
class SourceHeader:
    """What a mask repeats of its image's file."""

    ndim: int
    units: tuple[str, ...]
    """One for each axis of space, or none."""


def is_nrrd(path: Path) -> bool:
    return path.suffix.lower() in (".nrrd", ".nhdr")


def read_text_header(path: Path) -> TextHeader:
    with path.open("rb") as file:
        lines = (os.fsdecode(line).strip() for line in file)
        if is_nrrd(path):
            lines = (line for line in itertools.takewhile(bool, lines) if not line.startswith("#"))
        fields = {}
        data_files: list[str] = []
        for line in lines:
            key, _, value = line.partition(": " if is_nrrd(path) else "=")
            key = key.replace(" ", "").lower()
            value = value.strip()
            fields[key] = value
            if key in ("datafile", "elementdatafile"):
                data_files = list(filter(None, lines)) if _LISTED_FILES.fullmatch(value) else _named_files(value)
            if key == "elementdatafile":  # A MetaImage's last field.
                break
    if is_nrrd(path):
        units = re.findall(r'"([^"]*)"', fields.get("spaceunits") or fields.get("units", ""))
    else:
        units = fields.get("distanceunits", "").strip("?").split()
    return TextHeader(tuple(data_files), tuple(filter(None, units)))


def companion_files(path: Path) -> list[Path]:
    return [path.parent / name for name in read_text_header(path).data_files]


def _named_files(value: str) -> list[str]:
    if numbered := _NUMBERED_FILES.fullmatch(value):
        first, last, step = map(int, numbered.groups()[1:])
        return [numbered[1] % number for number in range(first, last + (1 if step > 0 else -1), step or 1)]
    return [] if value.upper() == "LOCAL" else [value]
