"""What planning needs to know of each case, and of all together."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from speckseg.datasets.duplicates import Thumbnail, thumbnail
from speckseg.image import Array, Grid, Image
from speckseg.lesions import Components, equivalent_diameters, find_components, join_fragments

_INTENSITY_SAMPLES = 20_000
_SMALL_PERCENTILE = 10
_AIR_HU = (-3100, -850)


@dataclass(frozen=True, eq=False)
class CaseFacts:
    grid: Grid
    channels: int
    content_hash: str
    classes_hash: str
    thumbnail: Thumbnail
    intensities: Array
    """(channels, 3): the percentiles 0.5, 50 and 99.5."""
    lesion_intensities: Array | None
    lesion_voxels: Array
    """The size of each lesion, its fragments included."""
    lesion_places: Array
    """(lesions, 4): the index of each one's class, and its centre in the world."""
    class_centres: Array
    """(classes, 3), as shares of the image's sides. NaN for an absent class."""

    @property
    def has_lesions(self) -> bool:
        return len(self.lesion_voxels) > 0


def whole_lesions(classes: Array, class_count: int) -> list[Components]:
    """For each class, its lesions with their fragments joined to them."""
    return [join_fragments(find_components(classes == number)) for number in range(1, class_count + 1)]


def sampled_intensities(image: Image, flat_indices: Array | None = None) -> Array:
    """(channels, 3): the percentiles 0.5, 50 and 99.5, of these upright voxels or of all."""
    if flat_indices is None:
        flat_indices = np.random.default_rng(0).integers(np.prod(image.grid.shape), size=_INTENSITY_SAMPLES)
    depths, rows, columns = np.unravel_index(
        flat_indices[:: 1 + (len(flat_indices) - 1) // _INTENSITY_SAMPLES], image.grid.shape
    )
    values = image.upright()[:, depths, rows, columns].astype(np.float32)
    return np.asarray(np.percentile(np.nan_to_num(values, posinf=0, neginf=0), [0.5, 50, 99.5], axis=1).T)


def looks_like_ct(intensities: Array) -> bool:
    """From one channel's percentiles: air lies near -1000, and tissue near 0."""
    return bool(_AIR_HU[0] <= intensities[0] <= _AIR_HU[1] and -200 < intensities[2] < 4000)


def measure_case(image: Image, classes: Array, class_count: int) -> CaseFacts:
    lesions = whole_lesions(classes, class_count)
    inside = np.concatenate([found.flat_indices for found in lesions])
    places = [np.insert(image.grid.world(found.centres), 0, index, axis=1) for index, found in enumerate(lesions)]
    centres = [found.voxels @ found.centres / found.voxels.sum() if found.count else [np.nan] * 3 for found in lesions]
    return CaseFacts(
        grid=image.grid,
        channels=image.channels,
        content_hash=image.content_hash(),
        classes_hash=hashlib.sha256(np.ascontiguousarray(classes).data).hexdigest(),
        thumbnail=thumbnail(image),
        intensities=sampled_intensities(image),
        lesion_intensities=sampled_intensities(image, inside) if len(inside) else None,
        lesion_voxels=np.concatenate([found.voxels for found in lesions]),
        lesion_places=np.concatenate(places),
        class_centres=(np.array(centres) + 0.5) / classes.shape,
    )


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """The training cases together. Axes are upright, and at least one case has a lesion."""

    cases: Sequence[CaseFacts]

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
        return np.array([case.grid.extent for case in self.cases])

    @cached_property
    def diameters(self) -> Array:
        """Of every lesion, in `unit`."""
        return np.concatenate([equivalent_diameters(case.lesion_voxels, case.grid) for case in self.cases])

    @property
    def small_diameter(self) -> float:
        return self.low_percentile(self.diameters)

    @property
    def small_diameter_share(self) -> float:
        """As a share of the side of the lesion's own picture."""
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
