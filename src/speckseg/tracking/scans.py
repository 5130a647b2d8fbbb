"""A visit's image and lesions, in the small form in which all of a patient's are held at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.components import Components, find_components
from speckseg.core.diameters import equivalent_diameters, measure_diameters
from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.core.lesion_tables import least_counted_size
from speckseg.core.sorted_indices import is_among
from speckseg.preprocessing.registration.sketch import Sketch
from speckseg.preprocessing.regridding import are_inside, corners_of, flat_indices_at
from speckseg.tracking.visits import Visit

MAX_LESIONS = 5000
_SURROUND_VOXELS = 3


@dataclass(frozen=True, eq=False)
class Scan:
    visit: Visit
    image_path: Path
    sketch: Sketch
    lesions: Sequence[Components]
    """By class."""
    traces: Sequence[Array]
    """By class, the sorted flat indices of what a model nearly marked. Masks have none."""

    @classmethod
    def of(
        cls, visit: Visit, image_path: Path, image: Image, classes: Array, count: int, traces: Sequence[Array] = ()
    ) -> Scan:
        """From an upright class map of `count` classes."""
        lesions = [find_components(classes == number) for number in range(1, count + 1)]
        if (found := sum(each.count for each in lesions)) > MAX_LESIONS:
            raise InputError(f"{image_path}: it has {found:,} lesions, and {MAX_LESIONS:,} can be followed.")
        return cls(visit, image_path, Sketch.of(image), lesions, traces or [np.empty(0, np.intp)] * count)

    @property
    def grid(self) -> Grid:
        return self.sketch.grid

    @property
    def lesion_share(self) -> float:
        """Of the part of the image that is not padding."""
        voxels = sum(len(each.flat_indices) for each in self.lesions)
        return voxels / max(1, math.prod(self.grid.shape) * float(self.sketch.content.mean()))

    def sketch_without_lesions(self) -> Sketch:
        mask = np.zeros(self.grid.shape, bool)
        mask.put(np.concatenate([each.flat_indices for each in self.lesions]), True)
        return self.sketch.without(mask)

    def uncalibrated(self) -> Scan:
        return replace(self, sketch=replace(self.sketch, grid=self.grid.uncalibrated()))

    def outlines(self, class_index: int) -> list[Outline]:
        """From the largest."""
        lesions = self.lesions[class_index]
        outlines = [Outline(self, points) for points in lesions.split(lesions.points)]
        return sorted(outlines, key=lambda outline: -outline.size)

    def on_traces(self, class_index: int, points: Array) -> Array:
        return is_among(flat_indices_at(points, self.grid.shape), self.traces[class_index])


@dataclass(frozen=True, eq=False)
class Outline:
    """A lesion at one visit."""

    scan: Scan
    points: Array
    """(voxels, 3) upright indices."""

    @property
    def size(self) -> float:
        return len(self.points) * self.scan.grid.voxel_size

    @property
    def diameter(self) -> float:
        """Of a ball or disc of its size."""
        return float(equivalent_diameters(np.array(len(self.points)), self.scan.grid))

    @property
    def longest_diameter(self) -> float:
        grid = self.scan.grid
        voxels = np.sort(flat_indices_at(self.points, grid.shape))
        return float(measure_diameters(Components(grid.shape, voxels, np.zeros_like(voxels), 1), grid).longest[0])

    def reaches(self, min_size: float) -> bool:
        return self.size >= least_counted_size(min_size)

    @cached_property
    def centre(self) -> Array:
        return np.asarray(self.points.mean(axis=0))

    def shown_in(self, scan: Scan, points: Array) -> Array:
        """Which of its voxels another scan shows, where they lie at `points`."""
        # Around a lesion that stands in blank space, blank space is background and not a lack of data.
        return scan.sketch.shows(points) if self._is_in_tissue else are_inside(points, scan.grid.shape)

    @cached_property
    def _is_in_tissue(self) -> bool:
        low, high = self.points.min(axis=0) - _SURROUND_VOXELS, self.points.max(axis=0) + _SURROUND_VOXELS
        around = np.where(corners_of((2, 2, 2)), high, low).clip(0, np.subtract(self.scan.grid.shape, 1))
        return bool(self.scan.sketch.shows(around).any())
