"""What the readers of annotation files share: loading, checking numbers, and naming a faulty entry."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.data.annotations.sheet import Size
from speckseg.io.limits import check_size

_MAX_BYTES = 1_000_000_000
_HEAD_BYTES = 4096
_MAX_COORDINATE = 10**7


@contextmanager
def naming_entry(path: Path, entry: str) -> Iterator[None]:
    """Turn whatever a malformed entry raises into a message."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path}, {entry}: it lacks {error}. Correct or remove it.") from None
    except InputError as error:
        raise InputError(f"{path}, {entry}: {error}") from None
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError, OSError) as error:
        raise InputError(f"{path}, {entry}: it is malformed ({error}). Correct or remove it.") from None


def read_content(path: Path) -> bytes:
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path}: an annotation file may be {_MAX_BYTES // 10**6:,} MB at most. Export it in parts.")
    return path.read_bytes()


def read_head(path: Path, byte_count: int = _HEAD_BYTES) -> bytes:
    with path.open("rb") as file:
        return file.read(byte_count)


def read_json(path: Path, marks: Sequence[bytes], hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """None if the file holds none of the `marks`, so that another program's JSON is neither parsed nor blamed."""
    content = read_content(path)
    if not any(mark in content for mark in marks):
        return None
    try:
        text = content.decode("utf-8-sig")
        del content  # A large file would be in memory twice.
        return json.loads(text, object_hook=hook)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON ({error}). Export it again.") from None


def read_xml(path: Path, root_tags: Sequence[bytes]) -> ElementTree.Element | None:
    """None if its first lines hold none of the tags."""
    if not any(tag in read_head(path) for tag in root_tags):
        return None
    try:
        return ElementTree.fromstring(read_content(path))
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: not valid XML ({error}). Export it again.") from None


def as_points(coordinates: Any, at_least: int) -> Array:
    """(count, 2), from pairs or from x and y in turn."""
    values = np.asarray(coordinates, float)
    if values.size % 2 or values.shape[1:] not in ((), (2,)):
        raise ValueError("its coordinates are not pairs of x and y")
    if values.size < 2 * at_least:
        raise ValueError(f"it has {values.size // 2} point(s), and needs {at_least}")
    if not np.abs(values).max(initial=0) < _MAX_COORDINATE:
        raise ValueError("one of its coordinates is no position in an image")
    return values.reshape(-1, 2)


def as_size(height: Any, width: Any) -> Size | None:
    """None where the file leaves it open."""
    size = int(float(height or 0)), int(float(width or 0))
    check_size(size)
    return size if min(size) > 0 else None


def as_name(name: object) -> str:
    if not isinstance(name, str | int) or not str(name).strip():
        raise ValueError("it has no class name")
    return str(name).strip()
