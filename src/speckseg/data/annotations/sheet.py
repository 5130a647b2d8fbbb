"""The shapes that are drawn on one image, in terms that every format shares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from speckseg.core.arrays import Array
from speckseg.data.masks.entries import entry_path
from speckseg.data.names import folded

type Size = tuple[int, int]
"""Height and width."""
type Kind = Literal["outline", "box", "point"]

UNNAMED = "lesion"
NO_POINTS = np.empty((0, 2))

_BACKGROUND_NAMES = ("background", "_background_", "__background__")
_BOX_SLACK_SHARE = 0.1


@dataclass(frozen=True, eq=False, slots=True)
class Shape:
    name: str
    """Its class."""
    entry: str
    """Where its file holds it, such as 'line 3'."""
    kind: Kind
    points: Array
    """(count, 2) as x and y. They span the shape."""
    pixels: Callable[[Size], Array] | None = None
    """Its flat indices in an image, as its tool draws them. None if the tool makes no mask of it."""

    @property
    def is_background(self) -> bool:
        """Whether it was drawn to cut a hole."""
        return folded(self.name) in _BACKGROUND_NAMES


@dataclass(frozen=True, eq=False)
class Sheet:
    file: Path
    image_names: tuple[str, ...]
    """What the image may be called, the likeliest first."""
    shapes: Sequence[Shape]
    size: Size | None = None
    """The image's, if the file states it."""
    entry: str | None = None
    """The image's key, in a file that annotates many."""
    numbers: Mapping[str, int] = field(default_factory=dict)
    """The classes' numbers, if the tool keeps a list of classes and does not take typed names."""
    is_layered: bool = False
    """Whether later shapes cover earlier ones. Otherwise smaller ones cover larger ones."""
    is_relative: bool = False
    """Whether the points are shares of the image's width and height."""
    may_be_unlabelled: bool = False
    """Whether the tool writes the same empty sheet for a healthy image as for one that nobody has looked at."""

    @property
    def path(self) -> Path:
        """The path under which it is a case's mask."""
        return self.file if self.entry is None else entry_path(self.file, self.entry)

    @cached_property
    def drawn(self) -> list[Shape]:
        """The shapes of the mask. Boxes and points are among them only beside outlines, if their tool fills them."""
        if not any(shape.kind == "outline" and not shape.is_background for shape in self.shapes):
            return []
        return [shape for shape in self.shapes if shape.pixels and not self._is_outlined(shape)]

    @cached_property
    def prompts(self) -> list[Shape]:
        """The boxes and points that mark something which the mask lacks."""
        marks = [shape for shape in self.shapes if shape.kind != "outline" and not shape.is_background]
        return [shape for shape in marks if not (shape.pixels and self.drawn) and not self._is_outlined(shape)]

    def _is_outlined(self, mark: Shape) -> bool:
        """Whether it is a box around an outline of its class, or a point within one's extent."""
        if mark.kind == "outline" or not (extents := self._extents.get(mark.name)):
            return False
        lows, highs = np.array(extents).swapaxes(0, 1)
        low, high = mark.points.min(axis=0), mark.points.max(axis=0)
        if mark.kind == "point":
            return bool(((lows <= low) & (high <= highs)).all(axis=1).any())
        slack = _BOX_SLACK_SHARE * (high - low)
        return bool(((low - slack <= lows) & (highs <= high + slack)).all(axis=1).any())

    @cached_property
    def _extents(self) -> dict[str, list[tuple[Array, Array]]]:
        extents: dict[str, list[tuple[Array, Array]]] = {}
        for shape in self.shapes:
            if shape.kind == "outline" and len(shape.points):
                extents.setdefault(shape.name, []).append((shape.points.min(axis=0), shape.points.max(axis=0)))
        return extents
