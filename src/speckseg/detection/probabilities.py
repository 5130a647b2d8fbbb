"""A case's probabilities, gathered slice by slice in 16 bits, without a float map of the whole scan."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import numpy as np

from speckseg.core.arrays import Array, Shape
from speckseg.core.boxes import bounding_box
from speckseg.core.components import Components, label_voxels
from speckseg.preprocessing.working_grid import WorkingGrid

FLOOR = 2.0**-11
"""Lower probabilities may be kept as 0. No file of probabilities has steps this fine."""
_LEVELS = 65535


class _Piece(NamedTuple):
    """The part of one slice in which one class is above the floor."""

    corner: Array
    """Its depth, first row and first column, with the slice axis first."""
    levels: Array
    foreground: Array
    """The level of all classes together where this class is the likeliest, and 0 elsewhere."""


@dataclass(frozen=True, eq=False)
class ProbabilityMaps:
    shape: Shape
    """Of the upright image."""
    working: WorkingGrid
    pieces: dict[int, list[_Piece]]
    """By class."""

    @classmethod
    def gather(cls, slices: Iterable[Array | None], shape: Shape, working: WorkingGrid) -> Self:
        """From the working grid's slices (classes, height, width), where None stands for 0."""
        origin = np.array([working.box[axis].start for axis in working.axes])
        pieces: dict[int, list[_Piece]] = {}
        for depth, planes in enumerate(working.restore(slices, FLOOR)):
            for index, piece in _pieces(planes, origin + np.array([depth, 0, 0])):
                pieces.setdefault(index, []).append(piece)
        return cls(shape, working, pieces)

    @classmethod
    def of_part(cls, index: int, probabilities: Array, corner: Array, shape: Shape, working: WorkingGrid) -> Self:
        """One class's probabilities at the image's own resolution, from `corner` of the working grid's box on."""
        origin = corner + [working.box[axis].start for axis in working.axes]
        planes = ((plane, origin + np.array([depth, 0, 0])) for depth, plane in enumerate(probabilities))
        pieces = [piece for plane, place in planes for _, piece in _pieces({index: plane}, place)]
        return cls(shape, working, {index: pieces})

    def probability(self, index: int) -> Array:
        """One class's whole upright map."""
        whole = np.zeros(self.shape, np.float32)
        for (depth, top, left), levels, _ in self.pieces.get(index, ()):
            height, width = levels.shape
            plane = whole.transpose(self.working.axes)[depth]
            plane[top : top + height, left : left + width] = levels / np.float32(_LEVELS)
        return whole

    def marked_voxels(self, index: int, threshold: float) -> int:
        pieces = self.pieces.get(index, ())
        return sum(int(np.count_nonzero(piece.foreground >= _level(threshold))) for piece in pieces)

    def components(self, index: int, threshold: float) -> tuple[Components, Array]:
        """The parts of a class at a threshold, and the mean probability of each."""
        components, levels = self._parts(index, threshold, attrgetter("levels"))
        return components, components.means(levels) / _LEVELS

    def voxels(self, index: int, threshold: float) -> tuple[Components, Array]:
        """The same parts, and for each of their voxels the probability that is held against the threshold."""
        components, levels = self._parts(index, threshold, attrgetter("foreground"))
        return components, levels / np.float32(_LEVELS)

    def with_voxels(self, index: int, threshold: float, flat_indices: Array, probabilities: Array) -> Self:
        """A copy with other probabilities in place of those that `voxels` gave. Each voxel keeps its class."""
        pieces = []
        for piece in self.pieces[index]:
            places, indices = self._marked(piece, threshold)
            # A picture has one piece, which holds all the voxels in their order.
            revised = probabilities if self.shape[0] == 1 else probabilities[np.searchsorted(flat_indices, indices)]
            levels = foreground = piece.foreground.copy()
            foreground.put(places, _levels(revised))
            if piece.levels is not piece.foreground:
                levels = piece.levels.copy()
                levels.put(places, _levels(revised * levels.take(places) / piece.foreground.take(places)))
            pieces.append(_Piece(piece.corner, levels, foreground))
        return replace(self, pieces=self.pieces | {index: pieces})

    def _parts(self, index: int, threshold: float, values: Callable[[_Piece], Array]) -> tuple[Components, Array]:
        count = self.marked_voxels(index, threshold)
        flat_indices = np.empty(count, np.int32)
        levels = np.empty(count, np.uint16)
        filled = 0
        for piece in self.pieces.get(index, ()):
            places, indices = self._marked(piece, threshold)
            part = slice(filled, filled + len(places))
            flat_indices[part] = indices
            levels[part] = values(piece).take(places)
            filled = part.stop
        if self.working.slice_axis:
            order = flat_indices.argsort()
            flat_indices, levels = flat_indices[order], levels[order]
        return label_voxels(self.shape, flat_indices), levels

    def _marked(self, piece: _Piece, threshold: float) -> tuple[Array, Array]:
        """The flat indices of its marked voxels: within the piece, and within the upright image."""
        strides = np.take([self.shape[1] * self.shape[2], self.shape[2], 1], self.working.axes)
        places = np.flatnonzero(piece.foreground >= _level(threshold))
        width = piece.levels.shape[1]
        indices = places // width * (strides[1] - width * strides[2])  # What the ends of the rows skip.
        indices += places * strides[2] + piece.corner @ strides
        return places, indices

    def set_aside(self, path: Path) -> Callable[[], ProbabilityMaps]:
        """Write the maps to a file, so that many cases can wait without filling the memory. The result reads them."""
        # The reader must not hold on to the pieces.
        empty = replace(self, pieces={})
        counts = {index: len(pieces) for index, pieces in self.pieces.items()}
        with path.open("wb") as file:
            for piece in itertools.chain.from_iterable(self.pieces.values()):
                np.save(file, piece.corner)
                np.save(file, piece.levels[None] if piece.foreground is piece.levels else piece[1:])

        def read_piece(file: BinaryIO) -> _Piece:
            corner = np.load(file)
            planes = np.load(file)
            return _Piece(corner, planes[0], planes[-1])

        def read() -> ProbabilityMaps:
            with path.open("rb") as file:
                pieces = {index: [read_piece(file) for _ in range(count)] for index, count in counts.items()}
            return replace(empty, pieces=pieces)

        return read


def _pieces(planes: dict[int, Array], origin: Array) -> Iterator[tuple[int, _Piece]]:
    if len(planes) > 1:
        total = sum(planes.values())
        highest = np.maximum.reduce(list(planes.values()))
    for index, plane in planes.items():
        rows, columns = bounding_box(plane[None] >= FLOOR)[1:]
        levels = foreground = _levels(plane[rows, columns])
        if len(planes) > 1:
            is_likeliest = plane[rows, columns] == highest[rows, columns]
            foreground = _levels(np.asarray(total)[rows, columns]) * is_likeliest
            highest[rows, columns][is_likeliest] = -1  # Of equals, the first class wins.
        yield index, _Piece(origin + np.array([0, rows.start, columns.start]), levels, foreground)


def _levels(probabilities: Array) -> Array:
    return np.asarray(probabilities.clip(0, 1) * _LEVELS + 0.5).astype(np.uint16)


def _level(threshold: float) -> int:
    return math.ceil(threshold * _LEVELS)
