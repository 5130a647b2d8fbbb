"""The prediction for one case."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from speckseg.errors import InputError
from speckseg.image import Array, Image
from speckseg.inference.card import ModelCard
from speckseg.inference.doubts import doubts
from speckseg.inference.maps import Maps
from speckseg.io.dicom_paths import DICOM_EXTENSIONS
from speckseg.io.files import extension, write_image
from speckseg.lesions import Lesion, label_voxels, measure_lesions


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    image: Image
    maps: Maps
    card: ModelCard
    sources: tuple[Path, ...] = ()

    @property
    def classes(self) -> Array:
        """The upright class map."""
        return self.maps.classes

    @cached_property
    def mask(self) -> Array:
        """The label values of the training masks, in the input's shape and voxel order."""
        return np.ascontiguousarray(self._mask_image.array)

    @property
    def probabilities(self) -> Array:
        """One map for each class along the first axis, each in the input's shape and voxel order."""
        return np.stack([self.image.like(self.maps.probability(i)).array for i in range(len(self.card.thresholds))])

    @cached_property
    def lesions(self) -> list[Lesion]:
        """The most confident first."""
        foreground, found = np.flatnonzero(self.classes != 0), []
        numbers = self.classes.ravel()[foreground]
        for index, entry in enumerate(self.card.labels.classes):
            components = label_voxels(self.classes.shape, foreground[numbers == index + 1])
            found += measure_lesions(components, self.maps.at(index, components.points), self.image.grid, entry.name)
        return sorted(found, key=lambda lesion: -lesion.confidence)

    @cached_property
    def trained_on(self) -> bool:
        """Whether the model saw this very image in training, so that its score would flatter."""
        return self.image.content_hash() in self.card.training_hashes

    @cached_property
    def warnings(self) -> list[str]:
        """The ways in which the case is far from the training data."""
        return doubts(self.image, self.card.plan, self.card.training_range)

    def save(self, path: str | Path) -> None:
        """Write the mask, in the format that the extension names. .dcm gives a DICOM-SEG."""
        path = Path(path)
        if path.exists() and any(source.exists() and path.samefile(source) for source in self.sources):
            raise InputError(f"{path}: this is the input image, which is never overwritten. Choose another name.")
        if extension(path) not in DICOM_EXTENSIONS:
            write_image(self._mask_image, path)
            return
        from speckseg.io.dicom.seg_writer import write_segmentation

        write_segmentation(self.image.like(self.classes), [entry.name for entry in self.card.labels.classes], path)

    @cached_property
    def _mask_image(self) -> Image:
        return self.image.like(self.card.labels.mask_values(self.classes))
