"""Measurements of files, kept in the user's cache, so that a second training need not decode the same files."""

import base64
import functools
import hashlib
import json
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from speckseg.core.errors import InputError
from speckseg.core.progress import log
from speckseg.core.storage import atomic, cache_folder, drop_stale, file_digest
from speckseg.io.files import extension, files_behind, is_dicom

_KIND = "facts"
_has_warned = ContextVar("has_warned", default=False)


def remembered[Facts](
    measure: Callable[[], Facts], paths: Sequence[Path], settings: object, classes: Sequence[type]
) -> Facts:
    """What `measure` gives, or gave for the same bytes, the same `repr` of the settings and the same code.

    Only dataclasses of these `classes` are built from the cache. A measurement that warns is repeated, to warn again.
    """
    entry = _entry(paths, settings)
    if entry is None:
        return measure()
    with suppress(OSError, ValueError):  # Without an entry, or with a damaged one, it is measured anew.
        checksum, text = entry.read_bytes().split(b"\n")
        os.utime(entry)
        if checksum == _digest(text).encode():
            return cast(Facts, _decoded(json.loads(text), {each.__name__: each for each in classes}))
    log.addFilter(_note_warning)
    _has_warned.set(False)
    facts = measure()
    if not _has_warned.get() and _entry(paths, settings) == entry:  # Otherwise a file changed while it was read.
        text = json.dumps(_encoded(facts)).encode()
        with suppress(OSError), atomic(entry) as partial:
            partial.write_bytes(_digest(text).encode() + b"\n" + text)
    return facts


def forget_stale() -> None:
    with suppress(OSError):
        drop_stale(cache_folder(_KIND))


def _entry(paths: Sequence[Path], settings: object) -> Path | None:
    """None unless all are images. What an annotation means depends on further files."""
    with suppress(OSError, InputError):  # Measuring will name the cause.
        if all((extension(path) and path.is_file()) or is_dicom(path) for path in paths):
            contents = [(path, *map(file_digest, files_behind(path))) for path in paths]
            return cache_folder(_KIND) / _digest(repr((_code_stamp(), contents, settings)).encode())
    return None


def _note_warning(record: logging.LogRecord) -> bool:
    _has_warned.set(True)
    return True


@functools.cache
def _code_stamp() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return _digest(b"".join(path.read_bytes() for path in sources))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _encoded(value: Any) -> Any:
    """For JSON: a plain value, or a list of a kind's name and its parts."""
    match value:
        case np.ndarray():
            return ["array", value.dtype.str, value.shape, base64.b64encode(value.tobytes()).decode()]
        case np.generic():
            return value.item()
        case Path():
            return ["path", str(value)]
        case slice():
            return ["slice", *map(_encoded, (value.start, value.stop))]
        case Mapping():
            return ["dict", *map(_encoded, value.items())]
        case tuple() | list() | frozenset():
            return [type(value).__name__, *map(_encoded, value)]
        case _ if is_dataclass(value):
            return [type(value).__name__, *(_encoded(getattr(value, field.name)) for field in fields(value))]
    return value


def _decoded(value: Any, classes: Mapping[str, type]) -> Any:
    if not isinstance(value, list):
        return value
    kind, *parts = value
    if kind == "array":
        dtype, shape, text = parts
        return np.frombuffer(base64.b64decode(text), dtype).reshape(shape).copy()
    parts = [_decoded(part, classes) for part in parts]
    if collection := {"tuple": tuple, "list": list, "frozenset": frozenset, "dict": dict}.get(kind):
        return collection(parts)
    return {"path": Path, "slice": slice, **classes}[kind](*parts)
