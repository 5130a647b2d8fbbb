"""A mark: one lesion that was proposed, accepted or rejected."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from speckseg.core.arrays import Array, Shape, expanded_ranges
from speckseg.core.components import coordinates
from speckseg.core.grid import Grid
from speckseg.data.labels.dust import whole_lesions
from speckseg.io.segments import joined, painted

type Voxel = tuple[int, int, int]
type Region = tuple[Voxel, Voxel]
"""A box's first voxel, and the one just past its last."""
type State = Literal["proposed", "faint", "accepted", "rejected"]
"""A faint candidate lies under the threshold. Unlike a proposed one, it is dropped when its case is approved."""
type Origin = Literal["model", "annotation", "click", "drawing", "file"]

MAX_MARKS_A_CLASS = 1000


class Clicks(BaseModel):
    """The prompts that gave an outline, as upright voxels."""

    model_config = ConfigDict(frozen=True)

    inside: tuple[Voxel, ...] = ()
    outside: tuple[Voxel, ...] = ()
    box: tuple[Voxel, Voxel] | None = None


class Mark(BaseModel):
    model_config = ConfigDict(frozen=True)

    runs: tuple[int, ...]
    """The start and the length of each run of flat upright indices."""
    class_number: int
    state: State
    origin: Origin
    confidence: float | None = None
    clicks: Clicks = Clicks()

    @classmethod
    def of(cls, voxels: Array, **fields: Any) -> Self:
        return cls(runs=tuple(runs_of(voxels)), **fields)

    def but(self, voxels: Array | None = None, **fields: Any) -> Self:
        """A changed copy. `model_copy` would bring the cached key along."""
        kept = {name: getattr(self, name) for name in type(self).model_fields}
        if voxels is not None:
            kept["runs"] = tuple(runs_of(voxels))
        return type(self)(**(kept | fields))

    @cached_property
    def key(self) -> str:
        """Stored versions refer to it, so a new field with a default must not change it."""
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:20]

    @property
    def voxels(self) -> Array:
        """Flat upright indices, ascending."""
        starts, stops = self.spans
        return expanded_ranges(starts, stops - starts)[1]

    @property
    def spans(self) -> Array:
        """(2, runs): each run's start and stop. A flood has far fewer runs than voxels, so comparisons use these."""
        return np.array(self.runs, np.int64).reshape(-1, 2).cumsum(axis=1).T

    @property
    def is_decided(self) -> bool:
        return self.state in ("accepted", "rejected")

    def overlaps(self, ascending: Array) -> bool:
        if not len(ascending) or ascending[0] >= self.runs[-2] + self.runs[-1] or ascending[-1] < self.runs[0]:
            return False
        return self.shared_voxels(ascending) > 0

    def shared_voxels(self, ascending: Array) -> int:
        before_starts, before_stops = np.searchsorted(ascending, self.spans)
        return int((before_stops - before_starts).sum())


def runs_of(ascending: Array) -> list[int]:
    is_first = np.ones(len(ascending), bool)
    is_first[1:] = np.diff(ascending) != 1
    firsts = np.flatnonzero(is_first)
    return list(np.stack([ascending[firsts], np.diff(firsts, append=len(ascending))], axis=1).ravel().tolist())


def flat_indices(points: Array, shape: Shape) -> Array:
    """From (points, 3). Ascending."""
    return np.sort(np.asarray(np.ravel_multi_index(tuple(points.T), shape)))


def points_of(voxels: Array, shape: Shape) -> Array:
    """From flat indices to (points, 3)."""
    return np.stack(coordinates(voxels, shape), axis=1)


def voxels_of(marks: Iterable[Mark]) -> Array:
    """Ascending."""
    return np.sort(joined(mark.voxels for mark in marks), kind="stable")


def in_state(state: State, marks: Iterable[Mark]) -> list[Mark]:
    return [mark for mark in marks if mark.state == state]


def undecided(candidates: Sequence[Mark], decided: Iterable[Mark]) -> list[Mark]:
    """The candidates on whose place no person has passed judgement."""
    # The first span is empty, and lies before every voxel.
    judged = np.concatenate([[[-1], [-1]], *(mark.spans for mark in decided)], axis=1)
    starts, stops = judged[:, judged[0].argsort(kind="stable")]
    farthest_stops = np.maximum.accumulate(stops)

    def is_judged(mark: Mark) -> bool:
        own_starts, own_stops = mark.spans
        return bool((farthest_stops[np.searchsorted(starts, own_stops) - 1] > own_starts).any())

    return [mark for mark in candidates if not is_judged(mark)]


def class_map(marks: Iterable[Mark], grid: Grid) -> Array:
    return painted(grid, ((mark.class_number, mark.voxels) for mark in marks))


def marks_in(classes: Array, class_count: int, grid: Grid, state: State, origin: Origin) -> list[Mark]:
    """The lesions of a class map, largest first. Of very many, the smallest share one mark."""
    marks = []
    for number, lesions in enumerate(whole_lesions(classes, class_count, grid), 1):
        ranks = np.argsort(np.argsort(-lesions.voxels, kind="stable"))
        ranked = lesions.regrouped(np.minimum(ranks, MAX_MARKS_A_CLASS - 1))
        parts = ranked.split(ranked.flat_indices)
        marks += [Mark.of(voxels, class_number=number, state=state, origin=origin) for voxels in parts]
    return marks
