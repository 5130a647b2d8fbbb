"""Preprocessed cases on disk, read through memory maps, so that a data set may exceed memory."""

import hashlib
import json
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from speckseg.config.preprocessing import PreprocessingConfig
from speckseg.core import distributed
from speckseg.core.arrays import Array, Shape
from speckseg.core.boxes import Box, bounding_box, box_corners
from speckseg.core.errors import InputError, raise_problems
from speckseg.core.parallel import successes
from speckseg.core.progress import log, track
from speckseg.core.storage import atomic, cache_folder, drop_stale
from speckseg.data.audit.case_facts import CaseFacts
from speckseg.data.audit.dataset import Audit
from speckseg.data.cases import Case
from speckseg.data.channels import read_case_image
from speckseg.data.labels.case_classes import read_case_classes
from speckseg.data.labels.dust import whole_lesions
from speckseg.data.labels.meaning import IGNORED, Labels
from speckseg.preprocessing.prepared_image import PreparedImage
from speckseg.preprocessing.resampling import as_float16
from speckseg.preprocessing.working_grid import WorkingGrid

_CACHE_VERSION = 4
_SETTINGS = {"channels", "windows", "normalisation", "surround", "crop", "stray_deviations"}
_BLOCK_BYTES = 2**22
_POINTS_PER_LESION = 64
_LABELLED_POINTS = 1024
_PARTS = ("index.safetensors", "image.npy", "classes.npy")
_DETAIL_PARTS = ("detail.npy", "detail-classes.npy")


@dataclass(frozen=True, eq=False)
class CachedCase:
    files: Sequence[Path]
    """The image and the class map on the working grid, and then on a finer one if close-ups need it."""
    shape: Shape
    lesion_points: Array
    """(lesions, points, 3): random voxels of each lesion, spread evenly over its slices."""
    content_box: Array
    """(2, 3): the corners of all that is not blank."""
    labelled_points: Array
    """(points, 3): random voxels of that box which are not ignored. There are none if no voxel is."""
    erased_lesions: int

    @cached_property
    def length_shares(self) -> Array:
        """Each lesion's share of their summed lengths."""
        lengths = np.ptp(self.lesion_points, axis=1).max(axis=1) + 1
        return np.asarray(lengths / lengths.sum())

    def any_point(self, random: np.random.Generator) -> Array:
        """A patch of a partly labelled case teaches nothing unless it holds a label."""
        if len(self.labelled_points):
            return np.asarray(random.choice(self.labelled_points))
        return np.asarray(random.integers(*self.content_box))

    def open(self) -> tuple[Array, Array]:
        """The image and the class map, as memory maps."""
        return self._mapped(0), self._mapped(1)

    def open_detail(self) -> tuple[Array, Array]:
        """The same on the finest grid that is kept."""
        return self._mapped(-2), self._mapped(-1)

    def target_depths(self) -> list[int]:
        return [depth for depth, plane in enumerate(self.open()[1]) if ((plane > 0) & (plane != IGNORED)).any()]

    def _mapped(self, number: int) -> Array:
        return np.asarray(np.memmap(self.files[number], mode="r", **self._layouts[number]))

    @cached_property
    def _layouts(self) -> list[dict[str, Any]]:
        """Reading a file's header takes longer than cutting a patch, so it is done once."""
        maps = (np.load(file, "r") for file in self.files)
        return [{"dtype": each.dtype, "shape": each.shape, "offset": each.offset} for each in maps]


def cache_case(
    case: Case, facts: CaseFacts, labels: Labels, config: PreprocessingConfig, zoom: float = 1
) -> CachedCase:
    """Entries are named by content and settings, so a changed file or plan never meets an old entry."""
    working = facts.working_grid(config)
    grids = list(dict.fromkeys([working, working.finer(zoom)]))
    settings = [_CACHE_VERSION, repr(grids), facts.grid.spacing, config.model_dump(mode="json", include=_SETTINGS)]
    digest = hashlib.sha256(
        json.dumps([facts.content_hash, facts.classes_hash, len(labels.classes), settings]).encode()
    )
    parts = _PARTS + _DETAIL_PARTS if len(grids) > 1 else _PARTS
    files = [cache_folder("cases") / f"{digest.hexdigest()[:32]}.{part}" for part in parts]
    index = _intact_index(files) or _preprocess(case, labels, config, grids[-1], files)
    return CachedCase(
        files[1:], working.shape, index["points"], index["box"], index["labelled"], int(index["erased"][0])
    )


def _intact_index(files: list[Path]) -> dict[str, Array] | None:
    """None if the entry is missing or damaged."""
    try:
        for file in files:
            os.utime(file)
        index = load_file(files[0])
        return index if index["checksum"][0] == _checksum(files[1:], index) else None
    except FileNotFoundError, SafetensorError, KeyError:
        return None


def _checksum(arrays: list[Path], index: dict[str, Array]) -> int:
    checksum = zlib.crc32(b"".join(index[name].tobytes() for name in ("points", "box", "labelled", "erased")))
    for path in arrays:
        with path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                checksum = zlib.crc32(block, checksum)
    return checksum


def _preprocess(
    case: Case, labels: Labels, config: PreprocessingConfig, finest: WorkingGrid, files: list[Path]
) -> dict[str, Array]:
    """Write the entry, and return its index."""
    image = read_case_image(case)
    prepared = PreparedImage(image, config)
    voxels = as_float16(prepared.voxels())
    upright_classes = read_case_classes(case, labels, image.grid)
    classes = prepared.grid.classes(upright_classes)
    lesions = prepared.grid.lesion_points(whole_lesions(upright_classes, len(labels.classes), image.grid), classes)
    random = np.random.default_rng(0)
    points = [_spread_points(lesion, random) for lesion in lesions if len(lesion)]
    box = bounding_box((voxels != voxels[:, :1, :1, :1]).any(axis=0))
    index: dict[str, Array] = {
        "points": np.array(points, np.int32).reshape(-1, _POINTS_PER_LESION, 3),
        "box": np.ascontiguousarray(box_corners(box)),
        "labelled": _labelled_points(classes, box, random),
        "erased": np.array([len(lesions) - len(points)]),
    }
    arrays = [voxels, classes]
    if finest != prepared.grid:
        arrays += [as_float16(prepared.voxels(finest.shape)), finest.classes(upright_classes)]
    for file, array in zip(files[1:], arrays, strict=True):
        with atomic(file) as partial:
            np.save(partial, np.ascontiguousarray(array))
    index["checksum"] = np.array([_checksum(files[1:], index)], np.int64)
    with atomic(files[0]) as partial:
        save_file(index, partial)
    return index


def _labelled_points(classes: Array, box: Box, random: np.random.Generator) -> Array:
    is_labelled = classes[box] != IGNORED
    if is_labelled.all() or not is_labelled.any():
        return np.empty((0, 3), np.int32)
    chosen = random.choice(np.flatnonzero(is_labelled), _LABELLED_POINTS)
    return np.asarray(np.stack(np.unravel_index(chosen, is_labelled.shape), axis=1) + box_corners(box)[0], np.int32)


def _spread_points(points: Array, random: np.random.Generator) -> Array:
    """A lesion's first and last slices are its smallest and hardest, and a draw by voxel would hardly meet them."""
    points = points[np.argsort(points[:, 0], kind="stable")]
    _, firsts, counts = np.unique(points[:, 0], return_index=True, return_counts=True)
    slices = ((np.arange(_POINTS_PER_LESION) + 0.5) * len(firsts) / _POINTS_PER_LESION).astype(int)
    return np.asarray(points[firsts[slices] + random.integers(counts[slices])])


def cache_training_cases(audit: Audit, config: PreprocessingConfig, zoom: float = 1) -> list[CachedCase]:
    """`zoom` is how many times finer than the working grid the close-ups may be."""
    problems: list[str] = []

    def cache(cases: Sequence[Case]) -> list[CachedCase]:
        done = successes(
            lambda case: cache_case(case, audit.facts[case.name], audit.labels, config, zoom),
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
