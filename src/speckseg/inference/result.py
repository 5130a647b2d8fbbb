"""The prediction for one case."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.components import Components
from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.core.lesion import Lesion, measure_lesions
from speckseg.detection.probabilities import ProbabilityMaps
from speckseg.io.dicom_paths import DICOM_EXTENSIONS
from speckseg.io.files import extension, write_image
from speckseg.model.card import ModelCard
from speckseg.model.training_range import doubts


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    image: Image
    maps: ProbabilityMaps
    card: ModelCard
    sources: tuple[Path, ...] = ()

    @cached_property
    def classes(self) -> Array:
        """The upright class map."""
        classes = np.zeros(self.maps.shape, np.uint8)
        for number, (components, _) in enumerate(self._kept, 1):
            classes.ravel()[components.flat_indices] = number
        return classes

    @cached_property
    def mask(self) -> Array:
        """The label values of the training masks, in the input's shape and voxel order."""
        return np.ascontiguousarray(self._mask_image.array)

    @property
    def probabilities(self) -> Array:
        """One map for each class along the first axis, each in the input's shape and voxel order."""
        indices = range(len(self.card.labels.classes))
        return np.stack([self.image.like(self.maps.probability(index)).array for index in indices])

    @cached_property
    def lesions(self) -> list[Lesion]:
        """The most confident first."""
        found = []
        for entry, (components, confidences) in zip(self.card.labels.classes, self._kept, strict=True):
            found += measure_lesions(components, confidences, self.image.grid, entry.name)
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
    def _kept(self) -> list[tuple[Components, Array]]:
        """For each class, the components that its operating point keeps, and their confidences."""
        found = []
        for index, point in enumerate(self.card.operating_points):
            components, means = self.maps.components(index, point.threshold)
            voxels = components.voxels * self.maps.working.voxels_each
            confidences = point.confidences(means, voxels)
            kept = point.keeps(confidences, voxels)
            found.append((components.kept(kept), confidences[kept]))
        return found

    @cached_property
    def _mask_image(self) -> Image:
        return self.image.like(self.card.labels.mask_values(self.classes))
