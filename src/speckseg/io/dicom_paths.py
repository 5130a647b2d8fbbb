"""Tell DICOM from a path, without loading its libraries."""

from pathlib import Path

DICOM_EXTENSIONS = (".dcm", ".dicom", ".ima")
SERIES_MARK = "#"

_PREAMBLE_BYTES = 128


def is_dicom_file(path: Path) -> bool:
    """By its extension or, since hospitals name files in every way, by its signature."""
    if not path.is_file():
        return False
    if path.suffix.lower() in DICOM_EXTENSIONS:
        return True
    with path.open("rb") as file:
        return file.read(_PREAMBLE_BYTES + 4)[_PREAMBLE_BYTES:] == b"DICM"


def is_series(path: Path) -> bool:
    """A folder, or FOLDER/#NAME for one of several series in it."""
    return path.is_dir() or (path.name.startswith(SERIES_MARK) and path.parent.is_dir() and not path.exists())
