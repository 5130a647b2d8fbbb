"""The rule by which a lesion has grown or shrunk."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

import numpy as np

from speckseg.core.diameters import equivalent_diameters
from speckseg.core.grid import Grid
from speckseg.tracking.scans import Outline
from speckseg.tracking.series import Carried, Series

LEAST_RATIO = 1.25
RULE = (
    f"A lesion has grown or shrunk if the larger of its two sizes is at least {LEAST_RATIO - 1:.0%} above the smaller, "
    "and the diameter of a ball of its size (a disc, in a 2D image) has changed by more than one voxel: the mean "
    "of the coarser scan's voxel sides. That is more than moving the whole outline by half a voxel would do."
)
_CUT_BELOW_SHARE = 0.9

type Trend = Literal["grown", "stable", "shrunk"]


@dataclass(frozen=True)
class Growth:
    """Sizes are those of the part that both scans show, at the later scan's scale."""

    before: float
    after: float
    earlier: Carried
    """The lesion, or its largest part, in the later scan."""
    is_cut: bool = False
    """Whether a part of it is outside one of the scans."""

    @classmethod
    def between(cls, series: Series, earlier: Sequence[Carried], later: Sequence[Outline]) -> Growth:
        back = [series.carry(outline, earlier[0].outline.scan) for outline in later]
        before = sum(each.size * each.shown_share for each in earlier)
        after = sum(each.outline.size * each.shown_share for each in back)
        is_cut = min(each.shown_share for each in (earlier[0], back[0])) < _CUT_BELOW_SHARE
        return cls(before, after, earlier[0], is_cut)

    @property
    def trend(self) -> Trend:
        earlier_voxel = _voxel_side(self.earlier.outline.scan.grid) * self.earlier.zoom
        return trend_between(self.before, self.after, self.earlier.scan.grid, earlier_voxel)

    @property
    def doubling_days(self) -> float | None:
        """If growth went on at this rate. None unless it has grown."""
        if self.trend != "grown" or not self.before:
            return None
        elapsed = self.earlier.scan.visit.time - self.earlier.outline.scan.visit.time
        return elapsed.total_seconds() / 86400 / math.log2(self.after / self.before)


def trend_between(before: float, after: float, grid: Grid, other_voxel_side: float = 0) -> Trend:
    smaller, larger = equivalent_diameters(np.array(sorted([before, after])) / grid.voxel_size, grid)
    is_beyond_voxels = larger - smaller > max(_voxel_side(grid), other_voxel_side)
    if is_beyond_voxels and max(before, after) >= LEAST_RATIO * min(before, after):
        return "grown" if after > before else "shrunk"
    return "stable"


def _voxel_side(grid: Grid) -> float:
    return fmean(grid.spacing[-grid.dims :])
