"""The masks that a study writes itself: a rival's predictions, and the empty truth of healthy images."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.image import Image
from speckseg.data.cases import Case, safe_file_name
from speckseg.data.labels.meaning import Labels
from speckseg.data.layouts.predictions import probability_folder
from speckseg.io.files import read_image, write_image


def write_mask(folder: Path, case: Case, image: Image, classes: Array, labels: Labels) -> None:
    write_image(image.like(labels.mask_values(classes)), folder / _file_name(case, image))


def write_maps(folder: Path, case: Case, image: Image, probabilities: Sequence[Array], labels: Labels) -> None:
    for entry, values in zip(labels.classes, probabilities, strict=True):
        path = probability_folder(folder, entry.name, len(labels.classes)) / _file_name(case, image)
        write_image(image.like(np.rint(255 * values).astype(np.uint8)), path)


def with_empty_mask(case: Case, folder: Path, home: Path) -> Case:
    """`home` is where the mask will lie once it is moved."""
    image = read_image(case.first_image)
    name = _file_name(case, image)
    write_image(image.like(np.zeros(image.grid.shape, np.uint8)), folder / name)
    return replace(case, mask=home / name, further_masks=())


def _file_name(case: Case, image: Image) -> str:
    return safe_file_name(case.name) + (".png" if image.affine is None else ".nii.gz")
