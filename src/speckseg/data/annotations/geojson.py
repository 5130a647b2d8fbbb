"""GeoJSON in pixels, as QuPath exports it, one file an image. A pixel is inside if its centre is."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.data.annotations.parsing import as_name, as_points, naming_entry, read_json
from speckseg.data.annotations.runs import placed_pixels
from speckseg.data.annotations.sheet import UNNAMED, Shape, Sheet, Size
from speckseg.io.contours import odd_crossings

_WORKING_AREA = "Region*"
_SERIES = re.compile(r" - .*")


def read(path: Path) -> list[Sheet] | None:
    is_certain = path.suffix.lower() == ".geojson"
    content = read_json(path, (b"",) if is_certain else (b'"FeatureCollection"', b'"Feature"'))
    if content is None:
        return None
    features = content.get("features", [content]) if isinstance(content, dict) else content
    if not isinstance(features, list):
        raise InputError(f"{path}: it holds no list of features. Export it again.")
    shapes: list[Shape] = []
    for position, feature in enumerate(features, 1):
        with naming_entry(path, entry := f"feature {position}"):
            name = _class_name(feature.get("properties") or {})
            if name != _WORKING_AREA:
                shapes += _shapes(feature["geometry"], name, entry)
    return [Sheet(path, (path.stem, _SERIES.sub("", path.stem)), shapes)]


def _class_name(properties: dict[str, Any]) -> str:
    given = properties.get("classification")
    if isinstance(given, dict):
        given = given.get("name") or ": ".join(given.get("names", ()))
    return as_name(given or properties.get("name") or UNNAMED)


def _shapes(geometry: dict[str, Any], name: str, entry: str) -> Iterator[Shape]:
    if any((geometry.get("plane") or {}).get(axis) for axis in "zt"):
        raise InputError("it lies on a further plane of a stack. Export such outlines as a label image.")
    match geometry["type"]:
        case "GeometryCollection":
            for part in geometry["geometries"]:
                yield from _shapes(part, name, entry)
        case "Polygon" | "MultiPolygon" as kind:
            for polygon in geometry["coordinates"] if kind == "MultiPolygon" else [geometry["coordinates"]]:
                rings = [as_points([point[:2] for point in ring], at_least=3) for ring in polygon]
                yield Shape(name, entry, "outline", rings[0], partial(_pixels, rings))
        case "Point" | "MultiPoint":
            for point in as_points(geometry["coordinates"], at_least=1):
                yield Shape(name, entry, "point", point[None])
        case "LineString" | "MultiLineString":
            pass  # A ruler or an arrow.
        case other:
            raise ValueError(f"its type '{other}' is unknown")


def _pixels(rings: Sequence[Array], size: Size) -> Array:
    """The first ring is the outline, and the others are holes."""
    starts = np.concatenate(rings)[:, ::-1] - 0.5
    ends = np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])[:, ::-1] - 0.5
    low = np.clip(np.floor(starts.min(axis=0)), 0, size).astype(int)
    high = np.clip(np.ceil(starts.max(axis=0)), low, size).astype(int)
    return placed_pixels(odd_crossings(starts - low, ends - low, high - low), low[0], low[1], size)
