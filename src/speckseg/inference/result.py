"""The prediction for one case."""

from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.core.lesion import Lesion, LesionMeasures, measure_lesions
from speckseg.detection.candidates import ScoredCandidates, detect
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
        for number, kept in enumerate(self._detected, 1):
            classes.ravel()[kept.components.flat_indices] = number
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
        points = [lesion for kept in self._detected for lesion in kept.components.split(kept.components.points)]
        ranked = sorted(zip(self._measures_by_class, points, strict=True), key=lambda pair: -pair[0].confidence)
        return [
            Lesion(**vars(measures), id=number, indices=self.image.stored_indices(upright_points))
            for number, (measures, upright_points) in enumerate(ranked, 1)
        ]

    @cached_property
    def measures(self) -> list[LesionMeasures]:
        """The same without their voxels, which a flooded scan has too many of to list."""
        return sorted(self._measures_by_class, key=lambda measures: -measures.confidence)

    @cached_property
    def trained_on(self) -> bool:
        """Whether the model saw this very image in training, so that its score would flatter."""
        return self.image.content_hash() in self.card.training_hashes

    @cached_property
    def warnings(self) -> list[str]:
        """The ways in which the case is far from the training data."""
        return doubts(self.image, self.card.plan, self.card.training_range)

    def save(self, path: str | Path) -> None:
        """Write the mask, in the format that the extension names. .dcm gives a DICOM-SEG.

        Raises:
            InputError: If the format is unknown or cannot hold the mask, or `path` is the input image.
        """
        path = Path(path)
        if path.exists() and any(source.exists() and path.samefile(source) for source in self.sources):
            raise InputError(f"{path}: this is the input image, which is never overwritten. Choose another name.")
        if extension(path) not in DICOM_EXTENSIONS:
            write_image(self._mask_image, path)
            return
        if not find_spec("highdicom"):
            raise InputError(f"{path}: a DICOM-SEG needs highdicom. Run 'pip install highdicom', or write RTSTRUCT.")
        from speckseg.io.dicom.seg_writer import write_segmentation

        write_segmentation(self.image.like(self.classes), [entry.name for entry in self.card.labels.classes], path)

    @cached_property
    def _detected(self) -> list[ScoredCandidates]:
        return detect(self.maps, self.card.operating_points)

    @cached_property
    def _measures_by_class(self) -> list[LesionMeasures]:
        measures = []
        for entry, kept in zip(self.card.labels.classes, self._detected, strict=True):
            measures += measure_lesions(kept.components, kept.confidences, self.image.grid, entry.name, self.image)
        return measures

    @cached_property
    def _mask_image(self) -> Image:
        return self.image.like(self.card.labels.mask_values(self.classes))
