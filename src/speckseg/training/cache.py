"""Preprocessed cases on disk, read through memory maps, so that a data set may exceed memory."""

import hashlib
import json
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from speckseg.config.preprocessing import PreprocessingConfig
from speckseg.core import distributed
from speckseg.core.arrays import Array
from speckseg.core.boxes import bounding_box
from speckseg.core.errors import InputError, raise_problems
from speckseg.core.parallel import successes
from speckseg.core.progress import log, track
from speckseg.core.storage import atomic, cache_folder, drop_stale
from speckseg.data.audit.case_facts import CaseFacts
from speckseg.data.audit.dataset import Audit
from speckseg.data.cases import Case, read_case_image
from speckseg.data.labels.case_classes import read_case_classes
from speckseg.data.labels.dust import whole_lesions
from speckseg.data.labels.meaning import IGNORED, Labels
from speckseg.preprocessing.prepared_image import PreparedImage

_CACHE_VERSION = 3
_SETTINGS = {"channels", "windows", "normalisation", "surround", "crop", "stray_deviations"}
_BLOCK_BYTES = 2**22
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


def cache_case(case: Case, facts: CaseFacts, labels: Labels, config: PreprocessingConfig) -> CachedCase:
    """Entries are named by content and settings, so a changed file or plan never meets an old entry."""
    working = facts.working_grid(config)
    settings = [_CACHE_VERSION, repr(working), facts.grid.spacing, config.model_dump(mode="json", include=_SETTINGS)]
    digest = hashlib.sha256(
        json.dumps([facts.content_hash, facts.classes_hash, len(labels.classes), settings]).encode()
    )
    files = [cache_folder("cases") / f"{digest.hexdigest()[:32]}.{part}" for part in _PARTS]
    index = _intact_index(files) or _preprocess(case, labels, config, files)
    return CachedCase(files[0], files[1], index["points"], index["box"], int(index["erased"][0]))


def _intact_index(files: list[Path]) -> dict[str, Array] | None:
    """None if the entry is missing or damaged."""
    try:
        for file in files:
            os.utime(file)
        index = load_file(files[2])
        return index if index["checksum"][0] == _checksum(files[:2], index) else None
    except FileNotFoundError, SafetensorError, KeyError:
        return None


def _checksum(arrays: list[Path], index: dict[str, Array]) -> int:
    checksum = zlib.crc32(b"".join(index[name].tobytes() for name in ("points", "box", "erased")))
    for path in arrays:
        with path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                checksum = zlib.crc32(block, checksum)
    return checksum


def _preprocess(case: Case, labels: Labels, config: PreprocessingConfig, files: list[Path]) -> dict[str, Array]:
    """Write the entry, and return its index."""
    image = read_case_image(case)
    prepared = PreparedImage(image, config)
    voxels = prepared.voxels().astype(np.float16)
    upright_classes = read_case_classes(case, labels, image.grid)
    classes = prepared.grid.classes(upright_classes)
    lesions = prepared.grid.lesion_points(whole_lesions(upright_classes, len(labels.classes), image.grid), classes)
    random = np.random.default_rng(0)
    points = [_spread_points(lesion, random) for lesion in lesions if len(lesion)]
    box = bounding_box((voxels != voxels[:, :1, :1, :1]).any(axis=0))
    index: dict[str, Array] = {
        "points": np.array(points, np.int32).reshape(-1, _POINTS_PER_LESION, 3),
        "box": np.array([[side.start for side in box], [side.stop for side in box]]),
        "erased": np.array([len(lesions) - len(points)]),
    }
    for file, array in zip(files, (voxels, classes), strict=False):
        with atomic(file) as partial:
            np.save(partial, array)
    index["checksum"] = np.array([_checksum(files[:2], index)], np.int64)
    with atomic(files[2]) as partial:
        save_file(index, partial)
    return index


def _spread_points(points: Array, random: np.random.Generator) -> Array:
    """A lesion's first and last slices are its smallest and hardest, and a draw by voxel would hardly meet them."""
    points = points[np.argsort(points[:, 0], kind="stable")]
    _, firsts, counts = np.unique(points[:, 0], return_index=True, return_counts=True)
    slices = ((np.arange(_POINTS_PER_LESION) + 0.5) * len(firsts) / _POINTS_PER_LESION).astype(int)
    return np.asarray(points[firsts[slices] + random.integers(counts[slices])])


def cache_training_cases(audit: Audit, config: PreprocessingConfig) -> list[CachedCase]:
    problems: list[str] = []

    def cache(cases: Sequence[Case]) -> list[CachedCase]:
        done = successes(
            lambda case: cache_case(case, audit.facts[case.name], audit.labels, config),
            track(cases, "Preprocessing"),
            problems,
        )
        return [entry for _, entry in done]

    if distributed.process_count() > 1:  # Processes that share a cache then find the others' work there.
        cache(distributed.share_of(audit.side("train")))
        distributed.barrier()
    cached = cache(audit.side("train"))
    raise_problems(problems)
    drop_stale(cache_folder("cases"))
    if not any(len(entry.lesion_points) for entry in cached):
        raise InputError("Resampling erases every lesion. Give a finer spacing or a larger patch in --config.")
    if erased := sum(entry.erased_lesions for entry in cached):
        total = len(audit.fingerprint.diameters)
        log.warning(
            "Resampling erases %d of %d lesions. A finer spacing or larger patch in --config keeps them.", erased, total
        )
    return cached
