"""Preprocessed cases on disk, read through memory maps, so that a data set may exceed memory."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from speckseg.datasets.cases import Case, read_case_image
from speckseg.datasets.labels import IGNORED, Labels
from speckseg.image import Array
from speckseg.lesions import bounding_box
from speckseg.planning.audit import read_case_classes
from speckseg.planning.fingerprint import CaseFacts, whole_lesions
from speckseg.planning.plan import Plan
from speckseg.planning.preprocessing import count_erased, prepare_classes, prepare_image, working_shape
from speckseg.storage import atomic, cache_folder, drop_stale

_CACHE_VERSION = 2
_POINTS_PER_LESION = 64
_PARTS = ("image.npy", "classes.npy", "index.safetensors")


@dataclass(frozen=True, eq=False)
class CachedCase:
    image_file: Path
    classes_file: Path
    lesion_points: Array
    """(lesions, points, 3): random voxels of each lesion, spread evenly over its slices."""
    content_box: Array
    """(2, 3): the corners of all that is not blank."""
    erased_lesions: int

    def open(self) -> tuple[Array, Array]:
        """The image and the class map, as memory maps."""
        return np.asarray(np.load(self.image_file, "r")), np.asarray(np.load(self.classes_file, "r"))

    def target_depths(self) -> list[int]:
        return [depth for depth, plane in enumerate(self.open()[1]) if ((plane > 0) & (plane != IGNORED)).any()]


def drop_stale_cases() -> None:
    drop_stale(cache_folder("cases"))


def cache_case(case: Case, facts: CaseFacts, labels: Labels, plan: Plan) -> CachedCase:
    """Entries are named by content and settings, so a changed file or plan never meets an old entry."""
    settings = [_CACHE_VERSION, working_shape(facts.grid, plan), plan.slice_axis, plan.windows, plan.channels]
    digest = hashlib.sha256(
        json.dumps([facts.content_hash, facts.classes_hash, len(labels.classes), settings]).encode()
    )
    folder = cache_folder("cases")
    image_file, classes_file, index_file = files = [folder / f"{digest.hexdigest()[:32]}.{part}" for part in _PARTS]
    try:
        for file in files:
            os.utime(file)
    except FileNotFoundError:
        _preprocess(case, labels, plan, files)
    index = load_file(index_file)
    return CachedCase(image_file, classes_file, index["points"], index["box"], int(index["erased"][0]))


def _preprocess(case: Case, labels: Labels, plan: Plan, files: list[Path]) -> None:
    image = read_case_image(case)
    upright_classes = read_case_classes(case, labels, image.grid)
    voxels, classes = prepare_image(image, plan), prepare_classes(upright_classes, image.grid, plan)
    random = np.random.default_rng(0)
    points = [
        _spread_points(lesion, random)
        for lesions in whole_lesions(classes, len(labels.classes))
        for lesion in lesions.split(lesions.points)
    ]
    box = bounding_box((voxels != voxels[:, :1, :1, :1]).any(axis=0))
    index: dict[str, Array] = {
        "points": np.array(points, np.int32).reshape(-1, _POINTS_PER_LESION, 3),
        "box": np.array([[side.start for side in box], [side.stop for side in box]]),
        "erased": np.array([count_erased(upright_classes, classes, len(labels.classes), plan)]),
    }
    for file, array in zip(files, (voxels.astype(np.float16), classes), strict=False):
        with atomic(file) as partial:
            np.save(partial, array)
    with atomic(files[2]) as partial:
        save_file(index, partial)


def _spread_points(points: Array, random: np.random.Generator) -> Array:
    """A lesion's first and last slices are its smallest and hardest, and a draw by voxel would hardly meet them."""
    _, firsts, counts = np.unique(points[:, 0], return_index=True, return_counts=True)
    slices = ((np.arange(_POINTS_PER_LESION) + 0.5) * len(firsts) / _POINTS_PER_LESION).astype(int)
    return np.asarray(points[firsts[slices] + random.integers(counts[slices])])
