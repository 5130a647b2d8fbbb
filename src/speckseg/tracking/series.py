"""A patient's scans, each registered to an earlier one, so that a lesion can be carried between any two."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.data.other_grids import placed_by_headers
from speckseg.preprocessing.registration.registering import Registration, register
from speckseg.preprocessing.regridding import mapped
from speckseg.tracking.scans import Outline, Scan

_MAX_ATTEMPTS = 3
_PARTIAL_BELOW = 0.7
_LARGE_LESION_SHARE = 0.04
"""Of an image. From here on, a change of the lesions could mislead the registration or its check."""


@dataclass(frozen=True, eq=False)
class Link:
    earlier: Scan
    registration: Registration
    """From the earlier scan's indices."""

    @property
    def agreement(self) -> float | None:
        """None if the user has vouched for the alignment."""
        return self.registration.agreement if len(self.registration.landmarks) else None

    @cached_property
    def backwards(self) -> Registration:
        return self.registration.inverse()


@dataclass(frozen=True, eq=False)
class Carried:
    """A lesion as it would lie in another scan."""

    outline: Outline
    scan: Scan
    matrix: Array
    doubt: float
    """By how much the tissue around it may have moved otherwise, in the scan's unit."""

    @cached_property
    def points(self) -> Array:
        return mapped(self.matrix, self.outline.points)

    @cached_property
    def shown_share(self) -> float:
        return float(self.outline.shown_in(self.scan, self.points).mean())

    @property
    def zoom(self) -> float:
        """How many of this scan's units of length one of its own scan's makes: 1, unless a camera's zoom differs."""
        grid = self.scan.grid
        ratio = abs(np.linalg.det(self.matrix)) * grid.voxel_size / self.outline.scan.grid.voxel_size
        return float(ratio ** (1 / grid.dims))

    @property
    def size(self) -> float:
        return float(self.outline.size * self.zoom**self.scan.grid.dims)


@dataclass
class Series:
    scans: list[Scan] = field(default_factory=list)
    links: dict[Scan, Link] = field(default_factory=dict)
    failures: dict[Scan, str] = field(default_factory=dict)
    """For each scan that fits no earlier one, why."""

    @classmethod
    def of(cls, scans: Sequence[Scan], are_registered: bool) -> Series:
        series = cls()
        for scan in scans:
            series._link(scan, are_registered)
            series.scans.append(scan)
        return series

    @property
    def left_out(self) -> list[Scan]:
        """The later scans that could be compared with no other."""
        return [scan for scan in self.failures if len(self.comparable(scan)) == 1]

    def baseline_of(self, scan: Scan) -> Scan:
        return self._lineage(scan)[-1]

    def comparable(self, scan: Scan) -> list[Scan]:
        """The scans that are linked to it in any way, itself among them."""
        baseline = self.baseline_of(scan)
        return [other for other in self.scans if self.baseline_of(other) is baseline]

    def carry(self, outline: Outline, target: Scan) -> Carried:
        back, forth = self._lineage(outline.scan), self._lineage(target)
        steps = [(scan, self.links[scan].backwards, self.links[scan].earlier) for scan in back if scan not in forth]
        onwards = [scan for scan in reversed(forth) if scan not in back]
        steps += [(self.links[scan].earlier, self.links[scan].registration, scan) for scan in onwards]
        matrix = np.eye(4)
        doubts = []
        for source, registration, destination in steps:
            step, doubt_voxels = registration.near(mapped(matrix, outline.centre), np.array(source.grid.spacing))
            matrix = step @ matrix
            doubts.append(np.linalg.norm(doubt_voxels * destination.grid.spacing))
        return Carried(outline, target, matrix, float(np.linalg.norm(doubts)))

    def _lineage(self, scan: Scan) -> list[Scan]:
        """It, the one that it is registered to, and so on."""
        lineage = [scan]
        while link := self.links.get(lineage[-1]):
            lineage.append(link.earlier)
        return lineage

    def _link(self, scan: Scan, are_registered: bool) -> None:
        failures = []
        for earlier in self._partners()[:_MAX_ATTEMPTS]:
            try:
                self.links[scan] = Link(earlier, _registration(earlier, scan, are_registered))
                return
            except InputError as error:
                failures.append(str(error))
        if failures:
            self.failures[scan] = failures[0]

    def _partners(self) -> list[Scan]:
        """The latest first, but those that failed or cover only a part of the patient last."""
        fields = {scan: scan.sketch.field_size * scan.sketch.content.mean() for scan in self.scans}
        least = _PARTIAL_BELOW * max((size for scan, size in fields.items() if scan not in self.failures), default=0)
        latest_first = self.scans[::-1]
        return sorted(latest_first, key=lambda scan: (scan in self.failures, bool(fields[scan] < least)))


def _registration(earlier: Scan, later: Scan, are_registered: bool) -> Registration:
    if are_registered:
        return Registration.assumed(placed_by_headers(later.grid, later.image_path, earlier.grid, earlier.image_path))
    if max(earlier.lesion_share, later.lesion_share) > _LARGE_LESION_SHARE:
        with suppress(InputError):  # The lesions may be all that there is to go by.
            return register(earlier.sketch_without_lesions(), later.sketch_without_lesions())
    try:
        return register(earlier.sketch, later.sketch)
    except InputError as error:
        raise InputError(
            f"{later.image_path}: registration to {earlier.image_path} failed: {error}. The visits are not compared. "
            "Check that they show the same part of one patient. If they are already aligned, pass --registered."
        ) from None
