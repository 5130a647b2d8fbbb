"""Read any annotation file, and find those of a folder."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection
from pathlib import Path

from speckseg.core.errors import InputError, raise_problems
from speckseg.data.annotations import coco, cvat, geojson, kaggle, labelme, voc, yolo
from speckseg.data.annotations.sheet import Sheet
from speckseg.data.masks.entries import split_entry
from speckseg.io.walk import walk

FORMATS: tuple[tuple[str, Callable[[Path], list[Sheet] | None]], ...] = (
    (".json", coco.read),
    (".json", labelme.read),
    (".json", geojson.read),
    (".geojson", geojson.read),
    (".xml", cvat.read),
    (".xml", voc.read),
    (".csv", kaggle.read),
    (".txt", yolo.read),
)
"""Each suffix with a reader, which gives None for a file of another kind."""

_SUFFIXES = {suffix for suffix, _ in FORMATS}
_REMEMBERED_FILES = 16

_remembered: OrderedDict[Path, tuple[tuple[int, ...], dict[str | None, Sheet]]] = OrderedDict()
_lock = threading.RLock()


def is_annotation(mask: Path) -> bool:
    """Whether a mask's path names an annotation file or an entry of one."""
    return split_entry(mask)[0].suffix.lower() in _SUFFIXES


def read_sheets(path: Path) -> list[Sheet] | None:
    """None for a file that is in no known format."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    stamp = _stamp(path)
    attempts = (read(path) for suffix, read in FORMATS if suffix == path.suffix.lower())
    sheets = next((found for found in attempts if found is not None), None)
    if sheets and sheets[0].entry is not None:
        _remember(path, stamp, sheets)
    return sheets


def read_sheet(mask: Path) -> Sheet:
    """The sheet that a mask's path names. A file of many images is parsed once, and not for each of them."""
    file, entry = split_entry(mask)
    if entry is None:
        sheets = _required_sheets(file)
        if len(sheets) != 1:
            raise InputError(f"{file}: it annotates {len(sheets)} images. Give it as the data set.")
        return sheets[0]
    with _lock:
        if not (file in _remembered and file.is_file() and _remembered[file][0] == _stamp(file)):
            _remembered.pop(file, None)
            _required_sheets(file)
        if file not in _remembered or entry not in _remembered[file][1]:
            raise InputError(f"{file}: it no longer lists the image '{entry}'.")
        return _remembered[file][1][entry]


def find_sheets(root: Path, image_stems: Collection[str]) -> list[Sheet]:
    """Those of every annotation file below `root`. `image_stems` are folded."""
    files = [path for _, found in walk(root) for path in found if path.suffix.lower() in _SUFFIXES]
    # A competition's sample answers look like its truth.
    others = [path for path in files if path.suffix.lower() != ".txt" and "submission" not in path.name.lower()]
    sheets: list[Sheet] = []
    problems = []
    for path in (*others, *yolo.label_files(files, image_stems)):
        try:
            sheets += read_sheets(path) or ()
        except InputError as error:
            problems.append(str(error))
    raise_problems(problems)
    return sheets


def _required_sheets(file: Path) -> list[Sheet]:
    sheets = read_sheets(file)
    if sheets is None:
        raise InputError(f"{file}: not an annotation file of COCO, CVAT, labelme, QuPath, VOC, YOLO or Kaggle.")
    return sheets


def _remember(path: Path, stamp: tuple[int, ...], sheets: list[Sheet]) -> None:
    by_entry: dict[str | None, Sheet] = {}
    for sheet in sheets:
        if by_entry.setdefault(sheet.entry, sheet) is not sheet:
            raise InputError(f"{path}: it lists the image '{sheet.entry}' twice, as two readers would. Keep one.")
    with _lock:
        _remembered[path] = stamp, by_entry
        _remembered.move_to_end(path)
        if len(_remembered) > _REMEMBERED_FILES:
            _remembered.popitem(last=False)


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
