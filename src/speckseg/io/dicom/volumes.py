"""Part the frames of a diffusion, dynamic or multi-echo series into its volumes, in the order that the headers give."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydicom import Dataset

from speckseg.core.errors import InputError
from speckseg.io.dicom.geometry import Frame, is_film

_SAME_PLACE_PIXELS = 0.02
_PRIVATE_B_VALUES = {"SIEMENS": (0x0019, 0x100C), "GE": (0x0043, 0x1039), "PHILIPS": (0x2001, 0x1003)}
_GE_B_OFFSET = 10**9  # Some of its software adds this.
_TIMELINE = (
    ("FrameContentSequence", "TemporalPositionIndex"),
    ("", "TemporalPositionIdentifier"),
    ("FrameContentSequence", "DimensionIndexValues"),
    ("", "AcquisitionNumber"),
    ("FrameContentSequence", "FrameAcquisitionDateTime"),
    ("", "AcquisitionDate"),
    ("", "AcquisitionTime"),
    ("", "TriggerTime"),
    ("", "InstanceNumber"),
)


def in_volumes(frames: Sequence[Frame], names: Sequence[str]) -> list[list[int]]:
    """The indices of each volume's frames. Frames that no header tells apart stay one volume, with doubled slices."""
    whole = [list(range(len(frames)))]
    if is_film(frames):
        return whole
    places = by_place(frames)
    counts = Counter(map(len, places))
    count = max(counts, key=lambda size: (counts[size], size))
    if count == 1:
        return whole
    ranks = [rank(frame) for frame in frames]
    if any(len({ranks[index] for index in place}) < len(place) for place in places):
        return whole
    if odd := next((place for place in places if len(place) != count), None):
        raise InputError(
            f"it has {count} volumes, but {len(odd)} slice(s) at the place of {names[odd[0]]}. Export the whole series."
        )
    volumes = _sorted_across(places, ranks)
    directions = [_gradient_direction(frame) for frame in frames]
    if any(len({directions[index] for index in volume}) > 1 for volume in volumes):  # Philips numbers in any order.
        ranks = [(contrast, (way, *time)) for (contrast, time), way in zip(ranks, directions, strict=True)]
        volumes = _sorted_across(places, ranks)
    return volumes


def by_place(frames: Sequence[Frame]) -> list[list[int]]:
    """The indices of the frames at each height."""
    heights = np.array([frame.position for frame in frames]) @ frames[0].normal
    order = np.argsort(heights, kind="stable")
    tolerance_mm = _SAME_PLACE_PIXELS * np.linalg.norm(frames[0].steps, axis=0).min()
    starts = np.flatnonzero(np.diff(heights[order]) > tolerance_mm) + 1
    return [place.tolist() for place in np.split(order, starts)]


def rank(frame: Frame) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Sorts by contrast and then by time, so that a channel means the same in every patient."""
    words = frame.image_type
    contrast = (
        "DERIVED" in words,
        _sortable(frame.file.get("EchoNumbers")),
        _sortable(frame.echo_time_ms),
        words,
        b_value(frame) or 0,
    )
    return contrast, tuple(_sortable(frame.value(group, keyword)) for group, keyword in _TIMELINE)


def b_value(frame: Frame) -> float | None:
    """In s/mm², from the standard's field or the maker's own."""
    stated = frame.value("MRDiffusionSequence", "DiffusionBValue")
    return _private_b_value(frame.file) if stated is None else float(stated)


def _private_b_value(file: Dataset) -> float | None:
    maker = str(file.get("Manufacturer") or "").upper()
    tag = next((tag for name, tag in _PRIVATE_B_VALUES.items() if maker.startswith(name)), None)
    if tag is None or tag not in file:
        return None
    value = file[tag].value
    try:
        if isinstance(value, bytes):  # An archive that does not know the field drops its type.
            value = np.frombuffer(value, "<f4") if maker.startswith("PHILIPS") else value.strip(b"\0 ").split(b"\\")
        return float(np.ravel(value)[0]) % _GE_B_OFFSET
    except ValueError, TypeError, IndexError:  # Blanked, or scrambled by an anonymiser.
        return None


def _gradient_direction(frame: Frame) -> tuple[float, ...]:
    holders = frame.value("MRDiffusionSequence", "DiffusionGradientDirectionSequence") or [frame.file]
    return tuple(np.round(holders[0].get("DiffusionGradientOrientation") or (), 2).tolist())


def _sortable(value: Any) -> tuple[Any, ...]:
    """An absent value comes first. Dates and times sort as text."""
    return () if value is None else tuple(np.ravel(value).tolist())


def _sorted_across(places: Sequence[list[int]], ranks: Sequence[Any]) -> list[list[int]]:
    in_order = (sorted(place, key=ranks.__getitem__) for place in places)
    return [list(volume) for volume in zip(*in_order, strict=True)]
