"""What planning needs to know of one case."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from speckseg.config.preprocessing import PreprocessingConfig, Surround
from speckseg.core.arrays import Array
from speckseg.core.boxes import Box, whole_box
from speckseg.core.components import Components, coordinates
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.data.audit.appearance import contrast_measures
from speckseg.data.audit.intensities import sampled_intensities
from speckseg.data.audit.value_sketch import ValueSketch, sketch_values
from speckseg.data.labels.dust import whole_lesions
from speckseg.data.labels.sparse_slices import with_slices_filled
from speckseg.data.patients.duplicates import Thumbnail, thumbnail
from speckseg.preprocessing.tissue import DARK_SHARE, Channels, Tissue, cropped_tissues, finite_channels
from speckseg.preprocessing.working_grid import WorkingGrid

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
    is_8_bit: bool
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
    sketch: ValueSketch
    contrast: Array
    """(channels, 4), as `contrast_measures` gives it."""

    def box(self, surround: Surround, crop: bool) -> Box:
        return self.crops[surround].box if crop and surround != "none" else whole_box(self.grid.shape)

    def working_grid(self, config: PreprocessingConfig) -> WorkingGrid:
        return WorkingGrid.of(self.grid, self.box(config.surround, config.crop), config)

    @property
    def has_lesions(self) -> bool:
        return len(self.lesion_voxels) > 0


def measure_case(image: Image, classes: Array, class_count: int) -> CaseFacts:
    lesions = whole_lesions(classes, class_count, image.grid)
    channels = finite_channels(image)
    tissues = cropped_tissues(channels)
    inside = np.concatenate([found.flat_indices for found in lesions])
    lesion_intensities = sampled_intensities(image, inside) if len(inside) else None
    filled = with_slices_filled(classes)
    sized = lesions if filled is classes else whole_lesions(filled, class_count, image.grid)
    places = [np.insert(image.grid.position(found.centres), 0, index, axis=1) for index, found in enumerate(sized)]
    centres = [found.voxels @ found.centres / found.voxels.sum() if found.count else [np.nan] * 3 for found in lesions]
    return CaseFacts(
        grid=image.grid,
        channels=image.channels,
        is_8_bit=image.array.dtype.itemsize == 1,
        content_hash=image.content_hash(),
        classes_hash=hashlib.sha256(np.ascontiguousarray(classes).data).hexdigest(),
        thumbnail=thumbnail(image),
        intensities=sampled_intensities(image),
        lesion_intensities=lesion_intensities,
        lesion_voxels=np.concatenate([found.voxels for found in sized]),
        lesion_places=np.concatenate(places),
        class_centres=(np.array(centres) + 0.5) / classes.shape,
        crops={
            "dark": _crop_facts(tissues["dark"], lesions, _outshine(lesion_intensities, len(inside), tissues["dark"])),
            "blank": _crop_facts(tissues["blank"], lesions, lesions_outshine=False),
        },
        spot_deviations=max(_spot_deviations(channels, tissue, lesions) for tissue in tissues.values()),
        sketch=sketch_values(channels, classes, lesions, tissues),
        contrast=contrast_measures(image),
    )


def _outshine(lesion_intensities: Array | None, lesion_voxels: int, tissue: Tissue) -> bool:
    """Whether the tissue is dark beside its lesions, so that a larger lesion could be taken for the tissue."""
    if lesion_intensities is None or lesion_voxels < _NEGLIGIBLE_LESION_SHARE * tissue.voxels:
        return False
    return bool((DARK_SHARE * np.abs(lesion_intensities[:, 1]) > np.median(np.abs(tissue.values), axis=1)).all())


def _crop_facts(tissue: Tissue, lesions: Sequence[Components], lesions_outshine: bool) -> CropFacts:
    shares_inside = [_shares_within(found, tissue.box) for found in lesions]
    lesion_voxels = sum(len(found.flat_indices) for found in lesions)
    has_wide_surround = tissue.voxels < math.prod(lesions[0].shape) / 2
    is_spots = lesion_voxels > _MOST_LESION_SHARE * tissue.voxels or tissue.share < _LEAST_TISSUE_SHARE
    cuts_a_lesion = bool((np.concatenate(shares_inside) < 0.5).any())
    return CropFacts(tissue.box, cuts_a_lesion, lesions_outshine or (has_wide_surround and is_spots))


def _shares_within(lesions: Components, box: Box) -> Array:
    if box == whole_box(lesions.shape):
        return np.ones(lesions.count)
    places = coordinates(lesions.flat_indices, lesions.shape)
    by_axis = [(along >= side.start) & (along < side.stop) for along, side in zip(places, box, strict=True)]
    return lesions.means(np.logical_and.reduce(by_axis))


def _spot_deviations(channels: Channels, tissue: Tissue, lesions: Sequence[Components]) -> float:
    spots = np.concatenate([found.flat_indices[(found.voxels <= _SPOT_VOXELS)[found.owners]] for found in lesions])
    if not spots.size:
        return 0.0
    places = coordinates(spots, channels[0].shape)
    return max(
        float(np.abs(channel[places] - centre).max()) / deviation
        for channel, (centre, deviation) in zip(channels, tissue.levels, strict=True)
    )
