"""COCO's JSON, as Roboflow, CVAT and others write it: polygons, run lengths and boxes."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.data.annotations.parsing import as_name, as_points, as_size, naming_entry, read_json
from speckseg.data.annotations.runs import checked_counts, counted_pixels, polygon_pixels, unpacked_counts
from speckseg.data.annotations.sheet import NO_POINTS, Shape, Sheet, Size

_PARTS = ("images", "annotations", "categories")


def read(path: Path) -> list[Sheet] | None:
    content = read_json(path, (b'"file_name"', b'"category_id"'), _compact)
    if not isinstance(content, dict) or not all(isinstance(content.get(part), list) for part in _PARTS):
        return None
    names: dict[str, str] = {}
    numbers: dict[str, int] = {}
    for position, category in enumerate(content["categories"], 1):
        with naming_entry(path, f"category {position}"):
            name = names[str(category["id"])] = as_name(category["name"])
            # Roboflow lists a parent category first, which may have its child's name.
            numbers[name] = category["id"] if isinstance(category["id"], int) else position
    shapes: dict[str, list[Shape]] = {}
    sheets = []
    for position, image in enumerate(content["images"], 1):
        with naming_entry(path, _entry("image", image, position)):
            if str(image["id"]) in shapes:
                raise ValueError("another image has its id")
            name = image["file_name"].replace("\\", "/")
            size = as_size(image.get("height"), image.get("width"))
            drawn = shapes[str(image["id"])] = []
            sheets.append(Sheet(path, (name,), drawn, size, name, numbers, may_be_unlabelled=True))
    for position, annotation in enumerate(content["annotations"], 1):
        entry = _entry("annotation", annotation, position)
        with naming_entry(path, entry):
            for key, known in (("image_id", shapes), ("category_id", names)):
                if str(annotation[key]) not in known:
                    raise ValueError(f"its {key} {annotation[key]} is not listed")
            shapes[str(annotation["image_id"])].append(_shape(annotation, names[str(annotation["category_id"])], entry))
    return sheets


def _compact(item: dict[str, Any]) -> dict[str, Any]:
    """Polygons become arrays while the file is parsed, since lists of numbers take four times the memory."""
    parts = item.get("segmentation")
    if parts and isinstance(parts, list):
        with suppress(ValueError, TypeError, OverflowError):  # `_shape` names the entry.
            item["segmentation"] = _polygons(parts)
    return item


def _polygons(parts: list[Any]) -> tuple[Array, ...]:
    is_one_flat_list = not isinstance(parts[0], list)
    return tuple(as_points(part, at_least=0) for part in ([parts] if is_one_flat_list else parts) if part)


def _entry(noun: str, item: object, position: int) -> str:
    return f"{noun} {item['id']}" if isinstance(item, dict) and "id" in item else f"{noun} at position {position}"


def _shape(annotation: dict[str, Any], name: str, entry: str) -> Shape:
    outline = annotation.get("segmentation")
    if not outline:
        return Shape(name, entry, "box", _corners(annotation["bbox"]))
    if isinstance(outline, dict):
        size = as_size(*outline["size"]) or (0, 0)
        counts = outline["counts"]
        counts = checked_counts(unpacked_counts(counts) if isinstance(counts, str) else counts, size)
        extent = _corners(annotation["bbox"]) if annotation.get("bbox") else NO_POINTS
        return Shape(name, entry, "outline", extent, partial(_run_pixels, counts, size))
    # Tracing a mask's contours leaves parts of one or two points, which enclose nothing.
    polygons = [part for part in (outline if isinstance(outline, tuple) else _polygons(outline)) if len(part) > 2]
    if not polygons:
        raise ValueError("its polygon has fewer than 3 points")
    points = polygons[0] if len(polygons) == 1 else np.concatenate(polygons)
    return Shape(name, entry, "outline", points, partial(polygon_pixels, polygons))


def _corners(box: list[float]) -> Array:
    start, extent = as_points(box, at_least=2)
    return np.array([start, start + extent])


def _run_pixels(counts: Array, own_size: Size, size: Size) -> Array:
    if own_size != size:
        raise InputError(f"its runs cover {own_size[1]}x{own_size[0]} pixels, and its image has {size[1]}x{size[0]}.")
    return counted_pixels(counts, size)
