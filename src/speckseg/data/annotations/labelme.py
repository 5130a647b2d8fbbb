"""labelme's JSON, one file an image. Shapes are drawn with Pillow, as labelme draws them."""

import base64
import io
import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from speckseg.core.arrays import Array
from speckseg.data.annotations.parsing import as_name, as_points, as_size, naming_entry, read_json
from speckseg.data.annotations.runs import placed_pixels
from speckseg.data.annotations.sheet import Kind, Shape, Sheet, Size

_LINE_WIDTH_PX = 10
_POINT_RADIUS_PX = 5
_TYPES: dict[str, tuple[Kind, int]] = {
    "polygon": ("outline", 3),
    "circle": ("outline", 2),
    "line": ("outline", 2),
    "linestrip": ("outline", 2),
    "mask": ("outline", 2),
    "rectangle": ("box", 2),
    "oriented_rectangle": ("box", 4),
    "rotation": ("box", 4),  # X-AnyLabeling's name.
    "point": ("point", 1),
    "points": ("point", 1),
}
"""Each type's kind, and the points that it needs."""


def read(path: Path) -> list[Sheet] | None:
    content = read_json(path, (b'"shapes"',))
    if not isinstance(content, dict) or not isinstance(content.get("shapes"), list):
        return None
    shapes = []
    for position, item in enumerate(content["shapes"], 1):
        with naming_entry(path, entry := f"shape {position}"):
            shapes.append(_shape(item, entry))
    with naming_entry(path, "the image"):
        size = as_size(content.get("imageHeight"), content.get("imageWidth"))
        stated = (content.get("imagePath") or path.stem).replace("\\", "/")
    # Renaming both files leaves the stated name behind.
    names = (stated,) if Path(stated).stem == path.stem else (path.stem, stated)
    return [Sheet(path, names, shapes, size, is_layered=True)]


def _shape(item: dict[str, Any], entry: str) -> Shape:
    shape_type = item.get("shape_type") or "polygon"
    if shape_type not in _TYPES:
        raise ValueError(f"its type '{shape_type}' is unknown")
    kind, at_least = _TYPES[shape_type]
    name = as_name(item["label"])
    points = as_points(item["points"], at_least)
    if shape_type == "points":
        return Shape(name, entry, kind, points)
    if shape_type == "mask":
        patch = np.asarray(Image.open(io.BytesIO(base64.b64decode(item["mask"]))).convert("L"))
        left, top = points[0].round().astype(int)
        if (points == points.round()).all():
            width, height = (points[1] - points[0] + 1).astype(int)
            patch = patch[:height, :width]
        return Shape(name, entry, kind, points, partial(placed_pixels, patch, top, left))
    if shape_type == "circle":
        points = _around(points[0], math.dist(*points))
    return Shape(name, entry, kind, points, partial(_pixels, shape_type, points))


def _around(centre: Array, radius: float) -> Array:
    return np.array([centre - radius, centre + radius])


def _pixels(shape_type: str, points: Array, size: Size) -> Array:
    canvas = Image.new("L", size[::-1])
    pen = ImageDraw.Draw(canvas)
    if shape_type == "point":
        points = _around(points[0], _POINT_RADIUS_PX)
    elif shape_type == "rectangle":
        points = np.array([points.min(axis=0), points.max(axis=0)])
    corners = points.ravel().tolist()
    if shape_type in ("circle", "point"):
        pen.ellipse(corners, outline=1, fill=1)
    elif shape_type == "rectangle":
        pen.rectangle(corners, outline=1, fill=1)
    elif shape_type in ("line", "linestrip"):
        pen.line(list(map(tuple, points.tolist())), fill=1, width=_LINE_WIDTH_PX, joint="curve")
    else:
        pen.polygon(corners, outline=1, fill=1)
    left, top, right, bottom = canvas.getbbox() or (0, 0, 1, 1)
    return placed_pixels(np.asarray(canvas.crop((left, top, right, bottom))), top, left, size)
