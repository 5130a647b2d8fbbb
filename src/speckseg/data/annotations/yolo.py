"""YOLO's text files, one an image: a line is a class's number and a polygon or a box, in shares of the image."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np
import yaml

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.data.annotations.parsing import as_name, as_points, naming_entry, read_content, read_head
from speckseg.data.annotations.sheet import Shape, Sheet, Size
from speckseg.data.names import folded

SETTINGS_SUFFIXES = (".yaml", ".yml")

_NAME_LISTS = ("classes.txt", "obj.names", "_darknet.labels")
_FIRST_LINE = re.compile(rb"\W*\d+(?:\.0*)?(?:[ \t]+-?[\d.]+(?:e-?\d+)?){4}")
_FOLDERS_UP = 4
_MAX_OVERSHOOT_SHARE = 0.25
_WRITTEN_PRECISION = 1e-6


def label_files(files: Sequence[Path], image_stems: Collection[str]) -> list[Path]:
    """Those of a folder's text files that are YOLO's. An empty or a malformed one is known by its company."""
    texts = [path for path in files if path.suffix.lower() == ".txt" and path.name not in _NAME_LISTS]
    in_label_folder = {path for path in texts if "labels" in path.parts[-3:-1]}
    named = [path for path in texts if path in in_label_folder or folded(path.stem) in image_stems or not image_stems]
    return named if any(_FIRST_LINE.match(read_head(path)) for path in named) else []


def read(path: Path) -> list[Sheet] | None:
    names, has_keypoints = _settings(path)
    shapes = []
    numbers = {}
    for line_number, line in enumerate(read_content(path).splitlines(), 1):
        with naming_entry(path, entry := f"line {line_number}"):
            if not (fields := line.decode("utf-8-sig").split()):
                continue
            number = float(fields[0])
            if not number.is_integer() or number < 0 or (names and number not in names):
                raise ValueError(f"its class {fields[0]} is not among the data set's")
            name = names.get(int(number), f"{number:.0f}")
            numbers[name] = int(number) + 1
            shapes.append(_shape(name, entry, fields[1:5] if has_keypoints else fields[1:]))
    return [Sheet(path, (path.stem,), shapes, numbers=numbers, is_relative=True)]


def _shape(name: str, entry: str, fields: Sequence[str]) -> Shape:
    points = as_points(fields, at_least=2)
    if np.abs(points - 0.5).max() > 0.5 + _MAX_OVERSHOOT_SHARE:
        raise ValueError("its coordinates are not shares of the image, from 0 to 1")
    if len(points) > 2:
        return Shape(name, entry, "outline", points, partial(_pixels, points))
    centre, extent = points
    return Shape(name, entry, "box", np.array([centre - extent / 2, centre + extent / 2]))


def _pixels(points: Array, size: Size) -> Array:
    """As Ultralytics draws them, except that a corner which was rounded to just below a whole pixel stays on it."""
    corners = ((points + _WRITTEN_PRECISION) * size[::-1]).astype(np.int32)
    canvas = np.zeros(size, np.uint8)
    cv2.fillPoly(canvas, [corners], 1)
    return np.flatnonzero(canvas.view(bool))


def _settings(label_file: Path) -> tuple[dict[int, str], bool]:
    """The class names from the nearest file that lists them, and whether the lines hold keypoints."""
    for path in _settings_files(label_file.absolute()):
        with naming_entry(path, "names"):
            if found := _parse_settings(path.read_text(encoding="utf-8-sig"), path.suffix in SETTINGS_SUFFIXES):
                return found
    return {}, False


def _settings_files(label_file: Path) -> Iterator[Path]:
    for folder in label_file.parents[:_FOLDERS_UP]:
        yield from _settings_files_in(folder, folder.stat().st_mtime_ns)


@lru_cache(maxsize=64)
def _settings_files_in(folder: Path, changed_ns: int) -> list[Path]:
    """Remembered until the folder changes, since each of its many label files asks."""
    settings = sorted(path for suffix in SETTINGS_SUFFIXES for path in folder.glob(f"[!.]*{suffix}"))
    settings.sort(key=lambda path: not path.stem.startswith("data"))
    return [path for path in (*settings, *(folder / name for name in _NAME_LISTS)) if path.is_file()]


@lru_cache(maxsize=16)
def _parse_settings(text: str, is_yaml: bool) -> tuple[dict[int, str], bool] | None:
    if not is_yaml:
        return {number: line.strip() for number, line in enumerate(text.splitlines()) if line.strip()}, False
    if not re.search(r"""(?:^|[{,] *)["']?names["']? *:""", text, re.MULTILINE):
        return None
    try:
        settings = yaml.load(text, yaml.BaseLoader)  # Every value stays text, so a class may be called 'no'.
    except yaml.YAMLError, RecursionError:
        raise InputError("the file is not valid YAML. Correct it.") from None
    listed = settings["names"]
    pairs = enumerate(listed) if isinstance(listed, list) else listed.items()
    return {int(number): as_name(name) for number, name in pairs}, "kpt_shape" in settings
