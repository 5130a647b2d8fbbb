"""CVAT's XML, for images and for video. Shapes are drawn as CVAT's own export of masks draws them."""

import math
import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import cv2
import numpy as np

from speckseg.core.arrays import Array
from speckseg.data.annotations.parsing import as_name, as_points, as_size, naming_entry, read_xml
from speckseg.data.annotations.runs import alternating_runs, checked_counts, placed_pixels, polygon_pixels
from speckseg.data.annotations.sheet import Shape, Sheet, Size

_SHAPE_TAGS = ("polygon", "mask", "ellipse", "box", "points", "polyline")


def read(path: Path) -> list[Sheet] | None:
    root = read_xml(path, (b"<annotations>",))
    if root is None:
        return None
    listed = (name.text.strip() for name in root.iterfind("meta//labels/label/name") if name.text)
    names = dict.fromkeys(name for name in listed if name != "background")
    numbers = {name: number for number, name in enumerate(names, 1)}
    sheets = []
    for position, image in enumerate(root.iterfind("image"), 1):
        with naming_entry(path, f"image {position}"):
            name = image.attrib["name"].replace("\\", "/")
            size = as_size(image.get("height"), image.get("width"))
        shapes = _shapes(path, name, list(image))
        sheets.append(Sheet(path, (name,), shapes, size, name, numbers, is_layered=True, may_be_unlabelled=True))
    with naming_entry(path, "original_size"):
        size = as_size(root.findtext("meta//original_size/height"), root.findtext("meta//original_size/width"))
    for name, elements in _tracked_by_frame(path, root).items():
        sheets.append(Sheet(path, (name,), _shapes(path, name, elements), size, name, numbers, is_layered=True))
    return sheets


def _tracked_by_frame(path: Path, root: Element) -> dict[str, list[Element]]:
    frames = defaultdict(list)
    for track in root.iterfind("track"):
        with naming_entry(path, f"track {track.get('id')}"):
            for element in track:
                if element.tag in _SHAPE_TAGS and element.get("outside") != "1":
                    element.set("label", track.attrib["label"])
                    frames[f"frame_{int(element.attrib['frame']):06d}"].append(element)
    return frames


def _shapes(path: Path, image: str, elements: list[Element]) -> list[Shape]:
    layers = []
    for position, element in enumerate(elements, 1):
        if element.tag in _SHAPE_TAGS:
            with naming_entry(path, entry := f"{element.tag} {position} of {image}"):
                layers.append((int(element.get("z_order", 0)), _shape(element.tag, element.attrib, entry)))
    return [shape for _, shape in sorted(layers, key=lambda layer: layer[0])]


def _shape(tag: str, values: dict[str, str], entry: str) -> Shape:
    name = as_name(values["label"])
    degrees = float(values.get("rotation", 0))
    if tag == "mask":
        corner = as_points([values["left"], values["top"]], at_least=1)[0]
        size = as_size(values["height"], values["width"]) or (0, 0)
        counts = checked_counts(values["rle"].split(","), size)
        extent = np.array([corner, corner + size[::-1]])
        return Shape(name, entry, "outline", extent, partial(_mask_pixels, counts, size, corner))
    if tag == "ellipse":
        centre, radii = as_points([values[key] for key in ("cx", "cy", "rx", "ry")], at_least=2)
        extent = _turned_corners(centre - radii, centre + radii, degrees)
        return Shape(name, entry, "outline", extent, partial(_ellipse_pixels, centre, abs(radii), degrees))
    if tag == "box":
        low, high = as_points([values[key] for key in ("xtl", "ytl", "xbr", "ybr")], at_least=2)
        corners = _turned_corners(low, high, degrees)
        return Shape(name, entry, "box", corners, partial(polygon_pixels, [corners]))
    points = as_points(re.split("[,;]", values["points"]), at_least=3 if tag == "polygon" else 1)
    if tag == "polygon":
        return Shape(name, entry, "outline", points, partial(polygon_pixels, [points]))
    return Shape(name, entry, "point", points)


def _turned_corners(low: Array, high: Array, degrees: float) -> Array:
    corners = np.array([low, (high[0], low[1]), high, (low[0], high[1])])
    if not degrees:
        return corners
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    centre = (low + high) / 2
    return as_points((corners - centre) @ [[cosine, sine], [-sine, cosine]] + centre, at_least=4)


def _mask_pixels(counts: Array, own_size: Size, corner: Array, size: Size) -> Array:
    """The runs follow the rows of the shape's own box."""
    patch = np.zeros(own_size, bool)
    patch.ravel()[alternating_runs(counts)] = True
    return placed_pixels(patch, int(corner[1]), int(corner[0]), size)


def _ellipse_pixels(centre: Array, radii: Array, degrees: float, size: Size) -> Array:
    canvas = np.zeros(size, np.uint8)
    cv2.ellipse(canvas, list(map(round, centre)), list(map(round, radii)), degrees, 0, 360, 1, thickness=-1)
    return np.flatnonzero(canvas.view(bool))
