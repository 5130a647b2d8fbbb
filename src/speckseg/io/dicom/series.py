"""Sort a folder's DICOM files into series.

A series' path is its folder or, where that holds several, FOLDER/#CT-3: the modality and the series number. The echoes
and b-values of a series have paths of their own, such as FOLDER/#MR-3-2 and FOLDER/#MR-4-b1000.
"""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pydicom import Dataset

from speckseg.core.errors import InputError
from speckseg.io.dicom.headers import Header, read_header
from speckseg.io.dicom_paths import SERIES_MARK, is_dicom_file, is_series
from speckseg.io.failures import naming_file
from speckseg.io.walk import walk

_SAME_COSINE = 1e-3
_SETTLED_S = 2.0  # File systems round their times, so a folder that changed just now could change unseen.
_KEPT_SCANS = 16


@dataclass(frozen=True)
class Contents:
    series: Mapping[Path, Sequence[Header]]
    singles: Sequence[Header]
    """Every other DICOM file."""
    parts: Mapping[Path, Mapping[Path, Sequence[Header]]] = field(default_factory=dict)
    """The echoes or b-values of each series that has several."""

    @cached_property
    def stacks(self) -> dict[Path, Sequence[Header]]:
        """The series and their parts."""
        return {**self.series, **{path: part for parts in self.parts.values() for path, part in parts.items()}}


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


def series_headers(path: Path, opened: dict[Path, Dataset] | None) -> Sequence[Header]:
    """The files of the series at `path`. A folder that holds one image file stands for that."""
    contents = scan(path if path.is_dir() else path.parent, opened)
    choices = dict(contents.series) or {one.path: [one] for one in contents.singles if one.kind in ("slice", "image")}
    named = choices | contents.stacks
    if path not in named and (len(choices) != 1 or not path.is_dir()):
        listed = ", ".join(map(str, list(named)[:8]))
        raise InputError(
            f"it is not one DICOM series. Name one of {listed}." if choices else "it holds no DICOM image."
        )
    headers = named.get(path) or next(iter(choices.values()))
    folders = {header.path.parent for header in headers}
    for single in contents.singles:
        if single.kind == "damaged" and single.path.parent in folders:  # If it is an end slice, no gap would show.
            raise InputError(f"{single.path.name} is damaged, and may be one of its slices. Replace or remove it.")
    return headers


def headers_behind(path: Path) -> Sequence[Header]:
    """Of a series or of one file."""
    if not is_series(path):
        return [read_header(path)]
    with naming_file(path):
        return series_headers(path, None)


def series_files(path: Path) -> list[Path]:
    """The slices of the series at `path` or, where it names no one series, every DICOM file that might be meant."""
    contents = scan(path if path.is_dir() else path.parent)
    stacks = [contents.stacks[path]] if path in contents.stacks else contents.series.values() or [contents.singles]
    return [header.path for stack in stacks for header in stack]


def _sorted(headers: Sequence[Header]) -> Contents:
    stacks = [stack for stack in _stacks([header for header in headers if header.kind == "slice"]) if len(stack) > 1]
    stacks += _volume_files([header for header in headers if header.kind == "image" and header.extent])
    stacks.sort(key=_acquisition_order)
    namesakes: Counter[Path] = Counter()
    echoes: dict[tuple[Path, object], dict[Path, list[Header]]] = defaultdict(dict)
    for stack in stacks:
        home = Path(os.path.commonpath({header.path.parent for header in stack}))
        path = home / f"{SERIES_MARK}{stack[0].title}"
        namesakes[path] += 1
        if namesakes[path] > 1:
            path = path.with_name(f"{path.name}-{namesakes[path]}")
        echoes[home, _shared_by_echoes(stack)][path] = stack
    below = Counter(folder for home, _ in echoes for folder in (home, *home.parents))
    series, parts = {}, {}
    for (home, _), named in echoes.items():
        first = next(iter(named))
        path = home if below[home] == 1 else first.with_name(f"{first.name}-all") if len(named) > 1 else first
        series[path] = [header for stack in named.values() for header in stack]
        if len(found := named if len(named) > 1 else _b_values(first, named[first])) > 1:
            parts[path] = found
    taken = {header.path for stack in stacks for header in stack}
    return Contents(dict(sorted(series.items())), [header for header in headers if header.path not in taken], parts)


def _shared_by_echoes(stack: Sequence[Header]) -> object:
    if stack[0].kind != "slice":
        return stack[0].path
    identity, *_ = stack[0].stack
    plane = tuple(round(cosine, 2) for cosine in stack[0].orientation)
    return identity, stack[0].size, plane, frozenset(header.position for header in stack)


def _b_values(path: Path, stack: Sequence[Header]) -> dict[Path, list[Header]]:
    parts = defaultdict(list)
    for header in sorted(stack, key=lambda header: header.b_value or 0):
        parts[path.with_name(f"{path.name}-b{header.b_value or 0:.0f}")].append(header)
    return dict(parts) if _cover_same_places(list(parts.values())) else {}


def _volume_files(files: Sequence[Header]) -> list[list[Header]]:
    """Mosaics and enhanced files that each hold one volume of a series."""
    alike = defaultdict(list)
    for header in files:
        if header.series:
            alike[header.path.parent, header.patient, header.series, header.size, header.extent].append(header)
    return [stack for stack in alike.values() if len({header.instance_number for header in stack}) > 1]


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
        parts = _parted_if_repeating(stack, lambda header: header.path.parent)
        for part in [stack] if _is_spread_out(stack, parts) else parts:
            yield from _contrasts(part)


def _is_spread_out(stack: Sequence[Header], by_folder: Sequence[Sequence[Header]]) -> bool:
    """Whether the folders hold whole volumes only together."""

    def is_even(part: Sequence[Header]) -> bool:
        return len(set(Counter(header.position for header in part).values())) == 1

    if len({header.instance for header in stack}) < len(stack) or not is_even(stack):
        return False
    return not (_cover_same_places(by_folder) and all(map(is_even, by_folder)))


def _cover_same_places(parts: Sequence[Sequence[Header]]) -> bool:
    return len({frozenset(header.position for header in part) for part in parts}) == 1


def _contrasts(stack: list[Header]) -> list[list[Header]]:
    """Echoes that are not numbered, or magnitude and phase, if each covers the same places. Otherwise the stack."""
    parts = _parted_if_repeating(stack, lambda header: (header.echo_time_ms, header.image_type))
    return parts if _cover_same_places(parts) and min(map(len, parts)) > 1 else [stack]


def _parted_if_repeating(stack: list[Header], key: Callable[[Header], object]) -> list[list[Header]]:
    """The stack in parts by `key`, if one part repeats a position of another."""
    parts = defaultdict(list)
    for header in stack:
        parts[key(header)].append(header)
    places = [{header.position for header in part} for part in parts.values()]
    return [stack] if len(set().union(*places)) == sum(map(len, places)) else list(parts.values())
