"""List a folder's files."""

import os
from collections.abc import Iterator
from pathlib import Path

from speckseg.errors import InputError

_MAX_FILES = 2_000_000
_OUTPUT_MARKERS = {"predictions.json", "model.json"}


def walk(root: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder from `root` down with its files, sorted, but for hidden ones and speckseg's own output."""
    visited, count = set(), 0
    for name, subfolders, files in os.walk(root, followlinks=True):
        folder = Path(name)
        if (real := folder.resolve()) in visited or (folder != root and _OUTPUT_MARKERS.intersection(files)):
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__MACOSX")))
        if (count := count + len(files)) > _MAX_FILES:
            raise InputError(f"{root}: it holds over {_MAX_FILES:,} files. Give a smaller folder.")
        yield folder, [folder / name for name in sorted(files) if not name.startswith(".")]
