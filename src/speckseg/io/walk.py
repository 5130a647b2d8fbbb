"""List a folder's files."""

import os
from collections.abc import Iterator
from pathlib import Path

from speckseg.core.errors import InputError

_MAX_FILES = 2_000_000
APPROVED_FILE = "approved-masks.json"
_OUTPUT_MARKERS = {APPROVED_FILE, "predictions.json", "model.json"}


def walk(root: Path, skipped: dict[Path, str] | None = None) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder from `root` down with its files, sorted, but for hidden ones and speckseg's output.

    `skipped` collects the folders that are not entered, other than hidden ones, each with the reason.
    """
    visited = set()
    count = 0
    skipped = {} if skipped is None else skipped

    def note_failure(error: OSError) -> None:
        skipped[Path(error.filename)] = f"a folder that cannot be opened ({error.strerror})"

    for name, subfolders, files in os.walk(root, onerror=note_failure, followlinks=True):
        folder = Path(name)
        real = folder.resolve()
        is_repeated = real in visited
        if is_repeated or (folder != root and _OUTPUT_MARKERS.intersection(files)):
            skipped[folder] = "a second way to the same folder" if is_repeated else "a folder of speckseg's output"
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__MACOSX")))
        count += len(files)
        if count > _MAX_FILES:
            raise InputError(f"{root}: it holds over {_MAX_FILES:,} files. Give a smaller folder.")
        yield folder, [folder / name for name in sorted(files) if not name.startswith(".")]
