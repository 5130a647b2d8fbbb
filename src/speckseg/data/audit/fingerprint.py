"""What planning needs to know of each case, and of all together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from speckseg.config.preprocessing import PreprocessingConfig, Surround
from speckseg.core.arrays import Array
from speckseg.core.boxes import box_shape
from speckseg.core.diameters import equivalent_diameters
from speckseg.data.audit.case_facts import CaseFacts
from speckseg.data.audit.value_sketch import ValueSketch

_SMALL_PERCENTILE = 10
_TINIEST_PERCENTILE = 2


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """The training cases together. Axes are upright, and at least one case has a lesion."""

    cases: Sequence[CaseFacts]
    cropped_of: Surround = "none"
    """The surround that `extents` leave out."""

    @property
    def dims(self) -> int:
        return self.cases[0].grid.dims

    @property
    def unit(self) -> str:
        return self.cases[0].grid.unit

    @cached_property
    def channels(self) -> int:
        return max(case.channels for case in self.cases)

    @cached_property
    def spacing(self) -> Array:
        return np.asarray(np.median([case.grid.spacing for case in self.cases], axis=0))

    @cached_property
    def extents(self) -> Array:
        """(cases, 3), in `unit`."""
        shapes = [box_shape(case.box(self.cropped_of, crop=True)) for case in self.cases]
        return np.asarray(np.multiply(shapes, [case.grid.spacing for case in self.cases]))

    @cached_property
    def diameters(self) -> Array:
        """Of every lesion, in `unit`."""
        return np.concatenate([equivalent_diameters(case.lesion_voxels, case.grid) for case in self.cases])

    @property
    def small_diameter(self) -> float:
        return self.low_percentile(self.diameters)

    @property
    def typical_diameter(self) -> float:
        """A median in which a case's lesions weigh by their diameters, so that a tumour outweighs its loose pieces."""
        cases = np.repeat(np.arange(len(self.cases)), self._lesion_counts)
        weights = self.diameters / np.bincount(cases, self.diameters)[cases]
        return float(np.percentile(self.diameters, 50, weights=weights, method="inverted_cdf"))

    @property
    def small_diameter_share(self) -> float:
        """As a share of the side of the lesion's image."""
        sides = np.sqrt(self.extents[:, 1] * self.extents[:, 2])
        return self.low_percentile(self.diameters / np.repeat(sides, self._lesion_counts))

    @cached_property
    def intensities(self) -> Array:
        return np.asarray(
            np.median([case.intensities for case in self.cases if case.channels == self.channels], axis=0)
        )

    @cached_property
    def lesion_range(self) -> Array:
        """(channels, 2): the intensities that hold nearly all lesions of a volume."""
        found = np.array([case.lesion_intensities for case in self.cases if case.lesion_intensities is not None])
        return np.stack([np.percentile(found[..., 0], 5, axis=0), np.percentile(found[..., 2], 95, axis=0)], axis=1)

    @cached_property
    def sketches(self) -> list[ValueSketch]:
        return [case.sketch for case in self.cases]

    @cached_property
    def tissue_surround(self) -> Surround:
        """The surround to leave out where a sketch is standardised."""
        return "dark" if self.can_crop("dark") else "blank"

    @property
    def class_numbers(self) -> range:
        return range(1, len(self.cases[0].class_centres) + 1)

    @property
    def has_display_values(self) -> bool:
        """Photographs and 8-bit images were scaled for the eye, whatever they show."""
        return (self.dims == 2 and self.channels == 3) or any(case.is_8_bit for case in self.cases)

    def tissue_levels(self, channel: int) -> Array:
        """(cases, 2): the centre and the deviation."""
        return np.array([sketch.tissue_level(channel, self.tissue_surround) for sketch in self.sketches])

    def healthy_quantiles(self, channel: int, share: float) -> Array:
        """For each case."""
        return np.array([sketch.quantile(0, channel, share) for sketch in self.sketches])

    def can_crop(self, surround: Surround) -> bool:
        """Whether every lesion lies within tissue, and the tissue is more than the lesions."""
        crops = [case.crops[surround] for case in self.cases if case.has_lesions]
        only_spots = sum(crop.leaves_only_spots for crop in crops)
        return not any(crop.cuts_a_lesion for crop in crops) and only_spots <= len(crops) / 4

    def one_sided_axes(self) -> list[int]:
        """The axes along which a class keeps to one side of the centre or of another class, as left and right do."""
        centres = np.array([[*case.class_centres, [0.5] * 3] for case in self.cases])
        one_sided = np.zeros(3, bool)
        for index in range(centres.shape[1] - 1):
            offsets = centres[:, index + 1 :] - centres[:, index : index + 1]
            seen = np.isfinite(offsets).sum(axis=0)
            on_one_side = np.maximum((offsets > 0.03).sum(axis=0), (offsets < -0.03).sum(axis=0))
            one_sided |= ((on_one_side >= 0.9 * seen) & (seen > 0)).any(axis=0)
        return np.flatnonzero(one_sided).tolist()

    def low_percentile(
        self, per_lesion: Array, percent: float = _SMALL_PERCENTILE, among: Array | bool = True
    ) -> float:
        """Every case weighs the same, so that one speckled mask cannot set the plan. 0 if there is no lesion."""
        weights = among / np.repeat(self._lesion_counts, self._lesion_counts)
        return float(np.percentile(per_lesion, percent, weights=weights, method="inverted_cdf")) if weights.any() else 0

    @cached_property
    def _lesion_counts(self) -> Array:
        return np.array([len(case.lesion_voxels) for case in self.cases])


def tiniest_working_voxels(data: Fingerprint, config: PreprocessingConfig, classes: int) -> list[float]:
    """For each class, the size that all but the smallest 2% of its lesions reach. Every case weighs the same."""
    sizes = np.concatenate([case.lesion_voxels * case.working_grid(config).voxels_each for case in data.cases])
    indices = np.concatenate([case.lesion_places[:, 0] for case in data.cases])
    return [data.low_percentile(sizes, _TINIEST_PERCENTILE, indices == index) for index in range(classes)]
