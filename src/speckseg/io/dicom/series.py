"""Sort a folder's DICOM files into series.

A series' path is its folder or, where that holds several, FOLDER/#CT-3: the modality and the series number.
"""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset

from speckseg.core.errors import InputError
from speckseg.io.dicom.headers import Header, read_header
from speckseg.io.dicom_paths import SERIES_MARK, is_dicom_file
from speckseg.io.walk import walk

_SAME_COSINE = 1e-3
_SETTLED_S = 2.0  # File systems round their times, so a folder that changed just now could change unseen.
_KEPT_SCANS = 16


@dataclass(frozen=True)
class Contents:
    series: Mapping[Path, Sequence[Header]]
    singles: Sequence[Header]
    """Every other DICOM file."""


_scans: dict[Path, tuple[dict[Path, int], Contents]] = {}


def scan(root: Path, opened: dict[Path, Dataset] | None = None) -> Contents:
    """Remembered while no folder changes, since a folder of many series is asked for each of them."""
    key = root.absolute() / root  # Both the place and the spelling, which the paths in the result follow.
    stamps, contents = _scans.get(key, ({}, None))
    if contents and all(folder.exists() and folder.stat().st_mtime_ns == stamp for folder, stamp in stamps.items()):
        return contents
    started = time.time()
    stamps = {}
    headers: list[Header] = []
    for folder, files in walk(root):
        stamps[folder] = folder.stat().st_mtime_ns
        headers += (read_header(file, opened) for file in files if is_dicom_file(file))
    contents = _sorted(headers)
    if len(_scans) >= _KEPT_SCANS:
        _scans.clear()
    if max(stamps.values(), default=0) / 1e9 < started - _SETTLED_S:
        _scans[key] = stamps, contents
    return contents


def series_headers(path: Path, opened: dict[Path, Dataset]) -> Sequence[Header]:
    """The files of the series at `path`. A folder that holds one image file stands for that."""
    contents = scan(path if path.is_dir() else path.parent, opened)
    choices = dict(contents.series) or {one.path: [one] for one in contents.singles if one.kind in ("slice", "image")}
    if path not in choices and (len(choices) != 1 or not path.is_dir()):
        listed = ", ".join(map(str, list(choices)[:8]))
        raise InputError(
            f"it is not one DICOM series. Name one of {listed}." if choices else "it holds no DICOM image."
        )
    headers = choices.get(path) or next(iter(choices.values()))
    folders = {header.path.parent for header in headers}
    for single in contents.singles:
        if single.kind == "damaged" and single.path.parent in folders:  # If it is an end slice, no gap would show.
            raise InputError(f"{single.path.name} is damaged, and may be one of its slices. Replace or remove it.")
    return headers


def series_files(path: Path) -> list[Path]:
    """The slices of the series at `path` or, where it names no one series, every DICOM file that might be meant."""
    contents = scan(path if path.is_dir() else path.parent)
    stacks = [contents.series[path]] if path in contents.series else contents.series.values() or [contents.singles]
    return [header.path for stack in stacks for header in stack]


def _sorted(headers: Sequence[Header]) -> Contents:
    stacks = [stack for stack in _stacks([header for header in headers if header.kind == "slice"]) if len(stack) > 1]
    stacks.sort(key=_acquisition_order)
    homes = [Path(os.path.commonpath([header.path.parent for header in stack])) for stack in stacks]
    below = Counter(folder for home in homes for folder in (home, *home.parents))
    series = {}
    namesakes: Counter[Path] = Counter()
    for stack, home in zip(stacks, homes, strict=True):
        path = home if below[home] == 1 else home / f"{SERIES_MARK}{stack[0].title}"
        namesakes[path] += 1
        if namesakes[path] > 1:
            path = path.with_name(f"{path.name}-{namesakes[path]}")
        series[path] = stack
    series = dict(sorted(series.items()))
    taken = {header.path for stack in stacks for header in stack}
    return Contents(series, [header for header in headers if header.path not in taken])


def _acquisition_order(stack: Sequence[Header]) -> tuple[object, ...]:
    """Stacks of one title are numbered in this order, so that a name means the same echo in every patient."""
    first = min(stack, key=lambda header: header.position)
    return first.echo_numbers, first.echo_time_ms, first.image_type, first.acquired, first.orientation, first.series


def _stacks(slices: Sequence[Header]) -> Iterator[list[Header]]:
    alike: dict[object, list[list[Header]]] = defaultdict(list)
    for header in slices:
        for stack in alike[header.stack]:
            if max(abs(a - b) for a, b in zip(header.orientation, stack[0].orientation, strict=True)) < _SAME_COSINE:
                stack.append(header)
                break
        else:
            alike[header.stack].append([header])
    for stack in (stack for stacks in alike.values() for stack in stacks):
        # Exports spread a long series over folders. Folders that repeat its positions are copies or phases.
        for part in _parted_if_repeating(stack, lambda header: header.path.parent):
            yield from _contrasts(part)


def _contrasts(stack: list[Header]) -> list[list[Header]]:
    """Echoes that are not numbered, or magnitude and phase, if each covers the same places. Otherwise the stack."""
    parts = _parted_if_repeating(stack, lambda header: (header.echo_time_ms, header.image_type))
    places = {frozenset(header.position for header in part) for part in parts}
    return parts if len(places) == 1 and min(map(len, parts)) > 1 else [stack]


def _parted_if_repeating(stack: list[Header], key: Callable[[Header], object]) -> list[list[Header]]:
    """The stack in parts by `key`, if one part repeats a position of another."""
    parts = defaultdict(list)
    for header in stack:
        parts[key(header)].append(header)
    places = [{header.position for header in part} for part in parts.values()]
    return [stack] if len(set().union(*places)) == sum(map(len, places)) else list(parts.values())
