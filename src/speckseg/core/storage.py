"""Atomic writing of files, JSON and tables."""

import csv
import hashlib
import json
import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from speckseg.core.errors import FileInUseError, InputError

# A spreadsheet runs a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_PARTIAL_PREFIX = ".partial-"
_LOCK_FILE = ".speckseg.lock"
_KEEP_UNUSED_S = 14 * 24 * 3600
# A byte of a file name that is no UTF-8, as Python holds it and as text files spell it.
_UNDECODED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")


@contextmanager
def atomic(path: Path, durable: bool = False) -> Iterator[Path]:
    """Yield a hidden path with the same extension, which replaces `path` once the block succeeds.

    `durable` first waits for the disk, so that the file survives a power cut too.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{_PARTIAL_PREFIX}{uuid.uuid4().hex[:12]}{''.join(path.suffixes[-2:]).lower()}")
    try:
        yield partial
        if durable:
            move_durably(partial, path)
        else:
            move(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def move_durably(source: Path, target: Path) -> None:
    with source.open("rb+") as file:
        os.fsync(file.fileno())
    move(source, target)


def move(source: Path, target: Path) -> None:
    try:
        source.replace(target)
    except PermissionError as error:
        raise FileInUseError(
            f"{target}: it cannot be replaced, and stays as it was. Close it in any viewer or spreadsheet, check that "
            "you may write there, and try again."
        ) from error


def require_replaceable(paths: Iterable[Path]) -> None:
    """Before changing files that belong together. Only a file that could be replaced moves onto itself."""
    for path in filter(Path.is_file, paths):
        move(path, path)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder in which to prepare what is then moved into `parent`."""
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=_PARTIAL_PREFIX) as scratch:
        yield Path(scratch)


@contextmanager
def exclusive(folder: Path, subfolder_patterns: Sequence[str] = ()) -> Iterator[None]:
    """Keep other runs out of `folder`, and clear what a killed one left there and in the matching subfolders."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK_FILE, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{folder}: another run is writing here. Wait for it, or choose another folder.") from None
    try:
        for pattern in (".", *subfolder_patterns):
            for path in list(folder.glob(f"{pattern}/{_PARTIAL_PREFIX}*")):
                if path.is_dir():
                    shutil.rmtree(path, ignore_errors=True)
                else:
                    path.unlink(missing_ok=True)
        yield
    finally:
        with suppress(OSError):  # Windows deletes it on release.
            (folder / _LOCK_FILE).unlink()
        lock.release()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


@contextmanager
def csv_writer(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Mapping[str, object]], object]]:
    """Yield a function that adds a row."""
    with atomic(path) as partial, partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        yield lambda row: writer.writerow([_cell(row.get(column)) for column in columns])


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    with csv_writer(path, columns) as add:
        for row in rows:
            add(row)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def cache_folder(kind: str) -> Path:
    root = Path(os.environ.get("SPECKSEG_CACHE") or platformdirs.user_cache_dir("speckseg"))
    folder = root / f"speckseg-{kind}"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds patients' data.
    return folder


def drop_stale(folder: Path) -> None:
    """Delete a cache's files that have long gone unused."""
    for path in folder.iterdir():
        with suppress(FileNotFoundError):  # Another run may be dropping it too.
            if path.stat().st_mtime < time.time() - _KEEP_UNUSED_S:
                path.unlink()


def link(file: Path, folder: Path) -> str:
    """The way from `folder` to `file`. It survives moving both together, and tells less of the machine."""
    file, folder = file.resolve(), folder.resolve()
    return Path(os.path.relpath(file, folder) if file.anchor == folder.anchor else file).as_posix()


def unescape_cell(text: str) -> str:
    """Undo the quote with which `write_csv` keeps text from being run as a formula, and its spelling of odd bytes."""
    text = _UNDECODED_BYTE.sub(lambda match: chr(int(match[1], 16)), text)
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text


def _cell(value: object) -> object:
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return "'" + value
    return round(value, 6) if isinstance(value, float) else value
