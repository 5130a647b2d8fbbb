"""Give each of a patient's lesions a lasting number, and a status at each visit."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.optimize import linear_sum_assignment

from speckseg.preprocessing.regridding import nearest_voxels
from speckseg.tracking.fragments import is_crumb, settled
from speckseg.tracking.growth import Growth, trend_between
from speckseg.tracking.matching import Family, families
from speckseg.tracking.scans import Outline, Scan
from speckseg.tracking.series import Carried, Series

Status = Literal["baseline", "new", "grown", "stable", "shrunk", "merged", "split", "gone", "unseen"]

_SHOWN_FROM_SHARE = 0.5
_TRACE_FROM_SHARE = 0.3


@dataclass(eq=False)
class Lesion:
    class_index: int
    first: Outline
    last: Outline
    number: int | None = None
    """None for as long as it has stayed under the minimum size."""
    is_gone: bool = False


@dataclass(eq=False)
class Event:
    """What became of a lesion at one visit."""

    lesion: Lesion
    scan: Scan
    status: Status
    outline: Outline | None
    previous_scan: Scan | None = None
    """The visit that it is compared with."""
    previous_size: float | None = None
    earlier: Sequence[Carried] = ()
    """What it comes from: itself first, then what has merged with it."""
    related: Sequence[Lesion] = ()
    """Those that it has merged with or split from."""
    growth: Growth | None = None
    notes: list[str] = field(default_factory=list)


def follow_lesions(series: Series, min_size: float) -> list[Event]:
    """By visit and number. A later visit that could not be compared with any other has no events."""
    numbers = itertools.count(1)
    lesions: dict[tuple[Scan, int], list[Lesion]] = defaultdict(list)
    events: list[Event] = []
    for scan in series.scans:
        if scan in series.left_out:
            continue
        found = [
            event
            for index in range(len(scan.lesions))
            for event in _Comparison(series, scan, index, lesions[series.baseline_of(scan), index], min_size).events()
        ]
        for event in sorted(found, key=lambda event: -event.outline.size if event.outline else 0):
            if event.lesion.number is None and event.outline and event.outline.reaches(min_size):
                event.lesion.number = next(numbers)
        events += sorted((event for event in found if event.lesion.number), key=lambda event: event.lesion.number or 0)
    return events


class _Comparison:
    """One class at one visit, against all that is known before it. It brings `lesions` up to date."""

    def __init__(self, series: Series, scan: Scan, class_index: int, lesions: list[Lesion], min_size: float) -> None:
        self._series = series
        self._scan = scan
        self._class_index = class_index
        self._lesions = lesions
        self._min_size = min_size
        self._carried = {series.carry(lesion.last, scan): lesion for lesion in lesions}

    def events(self) -> list[Event]:
        present = [carried for carried, lesion in self._carried.items() if not lesion.is_gone]
        outlines = self._scan.outlines(self._class_index)
        found = families(present, outlines)
        events = [
            event
            for family in found
            for part in settled(family, self._series, self._min_size)
            for event in self._of_family(part)
        ]
        matched = {member for family in found for member in (*family.earlier, *family.later)}
        events += [self._of_missing(carried) for carried in present if carried not in matched]
        events += self._of_unknown([outline for outline in outlines if outline not in matched])

        for event in events:
            event.lesion.last = event.outline or event.lesion.last
            event.lesion.is_gone = event.status == "gone"
        ended = {event.lesion for event in events if _ends(event)}
        known = dict.fromkeys([*self._lesions, *(event.lesion for event in events)])
        self._lesions[:] = [lesion for lesion in known if lesion not in ended]
        return events

    def _of_family(self, family: Family) -> Iterator[Event]:
        """The later lesion that shares most with an earlier one keeps its number."""
        is_linked = family.overlaps > 0
        pairs = zip(*linear_sum_assignment(family.overlaps, maximize=True), strict=True)
        ancestors = {int(new): family.earlier[int(old)] for old, new in pairs if is_linked[old, new]}
        lesions = [
            self._carried[ancestors[new]] if new in ancestors else Lesion(self._class_index, outline, outline)
            for new, outline in enumerate(family.later)
        ]
        for new, (outline, lesion) in enumerate(zip(family.later, lesions, strict=True)):
            parents = list(itertools.compress(family.earlier, is_linked[:, new]))
            parents.sort(key=lambda parent: parent is not ancestors.get(new))
            joined = [each for each in parents[1:] if not is_crumb(each.outline, parents[0].outline, self._min_size)]
            has_siblings = is_linked[family.earlier.index(parents[0])].sum() > 1
            if not (joined or has_siblings):
                yield self._compared(parents, outline)
                continue
            siblings = list(itertools.compress(lesions, is_linked[family.earlier.index(parents[0])]))
            related = [self._carried[each] for each in parents] if joined else siblings
            yield Event(
                lesion,
                self._scan,
                "merged" if joined else "split",
                outline,
                previous_scan=parents[0].outline.scan,
                previous_size=parents[0].outline.size if new in ancestors else None,
                earlier=parents,
                related=[other for other in related if other is not lesion],
                notes=[f"taken together: {Growth.between(self._series, family.earlier, family.later).trend}"],
            )
        for old, carried in enumerate(family.earlier):
            if carried not in ancestors.values():
                event = self._without_outline(carried, "merged")
                event.related = [lesions[family.overlaps[old].argmax()]]
                yield event

    def _compared(self, earlier: Sequence[Carried], outline: Outline) -> Event:
        lesion, last = self._carried[earlier[0]], earlier[0].outline
        growth = Growth.between(self._series, earlier, [outline])
        event = Event(lesion, self._scan, growth.trend, outline, last.scan, last.size, earlier, growth=growth)
        if growth.is_cut:
            event.notes.append("only the part within both scans is compared")
        if not last.reaches(self._min_size):
            event.notes.append("it was under the minimum size")
        if growth.trend == "stable" and lesion.first is not last:
            overall = Growth.between(self._series, [self._series.carry(lesion.first, self._scan)], [outline]).trend
            if overall != "stable":
                event.notes.append(f"{overall} since {lesion.first.scan.visit.date}")
        return event

    def _of_missing(self, carried: Carried) -> Event:
        if carried.shown_share < _SHOWN_FROM_SHARE:
            return self._without_outline(carried, "unseen")
        on_traces = self._scan.on_traces(self._class_index, carried.points)
        if on_traces.mean() < _TRACE_FROM_SHARE:
            return self._without_outline(carried, "gone")
        voxels = np.unique(nearest_voxels(carried.points[on_traces]), axis=0)
        event = self._compared([carried], Outline(self._scan, voxels))
        event.notes.append("just under the model's threshold, so its size is an estimate")
        return event

    def _without_outline(self, carried: Carried, status: Status) -> Event:
        last = carried.outline
        return Event(self._carried[carried], self._scan, status, None, last.scan, last.size, [carried])

    def _of_unknown(self, outlines: Sequence[Outline]) -> Iterator[Event]:
        """A lesion that comes back where one has gone gets that one's number again."""
        gone = [carried for carried, lesion in self._carried.items() if lesion.is_gone]
        returned = {}
        for family in families(gone, outlines):
            old, new = divmod(int(family.overlaps.argmax()), len(family.later))
            returned[family.later[new]] = self._carried[family.earlier[old]]
        comparable = self._series.comparable(self._scan)
        earlier_scans = comparable[: comparable.index(self._scan)]
        for outline in outlines:
            event = self._of_first_sight(outline, earlier_scans)
            if lesion := returned.get(outline):
                event.lesion = lesion
                event.notes.append(f"it was there on {lesion.last.scan.visit.date}")
            yield event

    def _of_first_sight(self, outline: Outline, earlier_scans: Sequence[Scan]) -> Event:
        """It is new only if an earlier scan shows its place, and nothing there."""
        lesion = Lesion(self._class_index, outline, outline)
        places = (self._series.carry(outline, scan) for scan in reversed(earlier_scans))
        place = next((each for each in places if each.shown_share >= _SHOWN_FROM_SHARE), None)
        if place is None:
            notes = ["no earlier scan covers its place"] if earlier_scans else []
            return Event(lesion, self._scan, "baseline", outline, notes=notes)
        share = float(place.scan.on_traces(self._class_index, place.points).mean())
        if share < _TRACE_FROM_SHARE:
            notes = ["it is smaller than a voxel of the earlier scan"] if _is_under_a_voxel(place) else []
            return Event(lesion, self._scan, "new", outline, place.scan, 0, notes=notes)
        trend = trend_between(share * outline.size, outline.size, self._scan.grid)
        note = "it was just under the model's threshold, so that size is an estimate"
        return Event(lesion, self._scan, trend, outline, place.scan, share * place.size, notes=[note])


def _ends(event: Event) -> bool:
    """Whether there is nothing more to follow: it is part of another, or has gone without ever having counted."""
    is_absorbed = event.status == "merged" and event.outline is None
    return is_absorbed or (event.status == "gone" and event.lesion.number is None)


def _is_under_a_voxel(carried: Carried) -> bool:
    return carried.size < 0.99 * carried.scan.grid.voxel_size
