"""What planning needs to know of each case, and of all together."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from speckseg.datasets.duplicates import Thumbnail, thumbnail
from speckseg.image import Array, Grid, Image
from speckseg.lesions import Box, Components, box_shape, equivalent_diameters, whole_box
from speckseg.planning.fragments import whole_lesions
from speckseg.planning.tissue import DARK_SHARE, Channels, Surround, Tissue, find_tissue, finite

_INTENSITY_SAMPLES = 20_000
_SMALL_PERCENTILE = 10
_AIR_HU = (-3100, -850)
_SPOT_VOXELS = 4
_MOST_LESION_SHARE = 1 / 3
_LEAST_TISSUE_SHARE = 0.15
_NEGLIGIBLE_LESION_SHARE = 0.002


@dataclass(frozen=True)
class CropFacts:
    """What cropping a case to its tissue would do."""

    box: Box
    cuts_a_lesion: bool
    leaves_only_spots: bool
    """Whether the lesions, or spots like them, are all that stands out from the surround, or would be if they grew."""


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
    """The size of each lesion, its dust included."""
    lesion_places: Array
    """(lesions, 4): the index of each one's class, and its centre in the world."""
    class_centres: Array
    """(classes, 3), as shares of the image's sides. NaN for an absent class."""
    crops: Mapping[Surround, CropFacts]
    spot_deviations: float
    """How far from the tissue's centre its lesions of a few voxels reach."""

    def box(self, surround: Surround, crop: bool) -> Box:
        return self.crops[surround].box if crop and surround != "none" else whole_box(self.grid.shape)

    @property
    def has_lesions(self) -> bool:
        return len(self.lesion_voxels) > 0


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
    lesions = whole_lesions(classes, class_count, image.grid)
    channels = [finite(channel) for channel in image.upright()]
    surrounds: tuple[Surround, ...] = ("dark", "blank")
    tissues = {surround: find_tissue(channels, surround, crop=True) for surround in surrounds}
    inside = np.concatenate([found.flat_indices for found in lesions])
    lesion_intensities = sampled_intensities(image, inside) if len(inside) else None
    places = [np.insert(image.grid.position(found.centres), 0, index, axis=1) for index, found in enumerate(lesions)]
    centres = [found.voxels @ found.centres / found.voxels.sum() if found.count else [np.nan] * 3 for found in lesions]
    return CaseFacts(
        grid=image.grid,
        channels=image.channels,
        content_hash=image.content_hash(),
        classes_hash=hashlib.sha256(np.ascontiguousarray(classes).data).hexdigest(),
        thumbnail=thumbnail(image),
        intensities=sampled_intensities(image),
        lesion_intensities=lesion_intensities,
        lesion_voxels=np.concatenate([found.voxels for found in lesions]),
        lesion_places=np.concatenate(places),
        class_centres=(np.array(centres) + 0.5) / classes.shape,
        crops={
            "dark": _crop_facts(tissues["dark"], lesions, _outshine(lesion_intensities, len(inside), tissues["dark"])),
            "blank": _crop_facts(tissues["blank"], lesions, lesions_outshine=False),
        },
        spot_deviations=max(_spot_deviations(channels, tissue, lesions) for tissue in tissues.values()),
    )


def _outshine(lesion_intensities: Array | None, lesion_voxels: int, tissue: Tissue) -> bool:
    """Whether the tissue is dark beside its lesions, so that a larger lesion could be taken for the tissue."""
    if lesion_intensities is None or lesion_voxels < _NEGLIGIBLE_LESION_SHARE * tissue.voxels:
        return False
    return bool((DARK_SHARE * np.abs(lesion_intensities[:, 1]) > np.median(np.abs(tissue.values), axis=1)).all())


def _crop_facts(tissue: Tissue, lesions: Sequence[Components], lesions_outshine: bool) -> CropFacts:
    shares_inside = [found.means(_within(found.points, tissue.box)) for found in lesions]
    lesion_voxels = sum(len(found.flat_indices) for found in lesions)
    has_wide_surround = tissue.voxels < math.prod(lesions[0].shape) / 2
    is_spots = lesion_voxels > _MOST_LESION_SHARE * tissue.voxels or tissue.share < _LEAST_TISSUE_SHARE
    cuts_a_lesion = bool((np.concatenate(shares_inside) < 0.5).any())
    return CropFacts(tissue.box, cuts_a_lesion, lesions_outshine or (has_wide_surround and is_spots))


def _within(points: Array, box: Box) -> Array:
    by_axis = [(along >= side.start) & (along < side.stop) for along, side in zip(points.T, box, strict=True)]
    return np.asarray(np.logical_and.reduce(by_axis))


def _spot_deviations(channels: Channels, tissue: Tissue, lesions: Sequence[Components]) -> float:
    spots = np.concatenate([found.points[(found.voxels <= _SPOT_VOXELS)[found.owners]] for found in lesions])
    return max(
        float(np.abs(channel[tuple(spots.T)] - centre).max(initial=0)) / deviation
        for channel, (centre, deviation) in zip(channels, tissue.levels, strict=True)
    )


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
