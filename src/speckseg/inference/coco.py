"""A prediction folder's 2D masks as one COCO file, with each lesion as run lengths."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as coco_masks

from speckseg.core.arrays import Array
from speckseg.core.components import find_components
from speckseg.core.errors import InputError
from speckseg.core.lesion import LesionMeasures
from speckseg.core.parallel import ordered_map
from speckseg.core.storage import write_text
from speckseg.data.labels.meaning import Labels
from speckseg.data.masks.values import read_mask
from speckseg.data.names import shared_start
from speckseg.inference.manifest import PredictedCase, read_manifest

COCO_FILE = "predictions.coco.json"


def write_coco(folder: Path, target: Path) -> None:
    """Write every finished mask of the prediction folder as it is now, corrections included.

    Raises:
        InputError: If the folder holds no predictions of speckseg's, or a mask is a volume.
    """
    manifest = read_manifest(folder)
    if manifest is None:
        raise InputError(f"{folder}: it is no prediction folder. Make one with 'speckseg predict'.")
    labels = manifest.labels
    entries = {
        folder / name: entry
        for name, entry in manifest.masks.items()
        if entry.lesions is not None and (folder / name).is_file()
    }
    outlined = ordered_map(lambda path: _outlined(path, entries[path], labels), entries)
    names = _file_names([folder / entry.source for entry in entries.values()])
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for name, ((height, width), lesions) in zip(names, outlined, strict=True):
        images.append({"id": len(images) + 1, "file_name": name, "height": height, "width": width})
        for lesion in lesions:
            annotations.append({"id": len(annotations) + 1, "image_id": len(images)} | lesion)
    content = {
        "info": {"description": "Predicted by speckseg"},
        "licenses": [],
        "categories": [{"id": number, "name": entry.name} for number, entry in enumerate(labels.classes, 1)],
        "images": images,
        "annotations": annotations,
    }
    write_text(target, json.dumps(content) + "\n")


def _file_names(images: Sequence[Path]) -> list[str]:
    """From the folder that holds them all."""
    paths = [os.path.normpath(image.absolute()) for image in images]
    shared = len(shared_start([Path(path).parent.parts for path in paths]))
    return ["/".join(Path(path).parts[shared:]) for path in paths]


def _outlined(path: Path, entry: PredictedCase, labels: Labels) -> tuple[tuple[int, ...], list[dict[str, Any]]]:
    """The mask's height and width, and its lesions."""
    mask = read_mask(path)
    if not mask.image.grid.is_planar:
        raise InputError(f"{path}: it is a volume, and COCO holds 2D images. Choose another --format.")
    classes = labels.class_map(mask)
    lesions = []
    for number, label in enumerate(labels.classes, 1):
        listed = [lesion for lesion in entry.lesions or () if lesion.label == label.name]
        lesions += [{"category_id": number} | lesion for lesion in _lesions(classes == number, listed)]
    return classes.shape[1:], lesions


def _lesions(mask: Array, listed: Sequence[LesionMeasures]) -> Iterator[dict[str, Any]]:
    _, height, width = mask.shape
    components = find_components(mask)
    centres = np.array([lesion.centre[1::-1] for lesion in listed])
    for points in components.split(components.points[:, 1:]):
        top, left = points.min(axis=0).tolist()
        bottom, right = (points.max(axis=0) + 1).tolist()
        lesion = {
            "segmentation": _encoded(points, height, width),
            "area": len(points),
            "bbox": [left, top, right - left, bottom - top],
            "iscrowd": 0,
        }
        if listed:
            nearest = np.linalg.norm(centres - points.mean(axis=0), axis=1).argmin()
            lesion["score"] = round(listed[nearest].confidence, 6)
        yield lesion


def _encoded(points: Array, height: int, width: int) -> dict[str, Any]:
    """From the lesion's own pixels, since encoding a whole image for each of many lesions is slow."""
    positions = np.sort(points[:, 1] * height + points[:, 0])
    breaks = np.flatnonzero(np.diff(positions) > 1)
    starts, ends = positions[np.append(0, breaks + 1)], positions[np.append(breaks, -1)] + 1
    edges = np.column_stack([starts, ends]).ravel()
    counts = np.trim_zeros(np.diff(edges, prepend=0, append=height * width), "b").tolist()
    runs: Any = {"size": [height, width], "counts": counts}
    packed: Any = coco_masks.frPyObjects(runs, height, width)
    return {"size": [height, width], "counts": packed["counts"].decode()}
