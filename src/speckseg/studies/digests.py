"""Digests of the files behind a study's data, by which a resumed study notices that they have changed."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from speckseg.core.storage import file_digest
from speckseg.data.cases import Case
from speckseg.data.masks.entries import mask_file
from speckseg.io.files import image_digest
from speckseg.io.walk import walk


def cases_digest(cases: Iterable[Case]) -> str:
    """Of which images go with which masks, and of their sides. Moving the files leaves it as it is."""
    lines = []
    for case in cases:
        files = [path for path in (*case.images.values(), *map(mask_file, case.masks)) if path]
        stated_group = None if case.group_is_inferred else case.group
        lines.append(repr([*map(image_digest, files), case.split, case.fold, stated_group]))
    return _digest(lines)


def folder_digest(folder: Path) -> str:
    return _digest(file_digest(file) for _, files in walk(folder, {}) for file in files)


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("".join(sorted(lines)).encode()).hexdigest()[:32]
