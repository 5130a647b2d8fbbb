"""A data set whose masks are annotation files, given as its folder or as one such file."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from speckseg.data.annotations.files import find_sheets
from speckseg.data.annotations.sheet import Sheet
from speckseg.data.cases import Dataset
from speckseg.data.layouts.annotated import (
    ImageIndex,
    cases_of_sheets,
    plain_stem,
    sheets_by_image,
    with_sheets,
)
from speckseg.data.layouts.folders import cases_of_images, one_case_a_file
from speckseg.data.layouts.mask_content import holds_mask
from speckseg.data.names import parse_name
from speckseg.data.patients.groups import (
    with_inferred_patients,
    with_named_patients,
)
from speckseg.io.files import extension, image_files, is_dicom


def with_annotations(dataset: Dataset, files: Sequence[Path]) -> Dataset:
    """Give the folder's cases without a mask the annotations that lie anywhere in it."""
    root = dataset.source
    images = {path for case in dataset.cases for path in case.images.values()}
    index = ImageIndex(root, files, images)
    sheets = find_sheets(root, index.stems)
    if sheets and not files:
        return _without_images(root, sheets)
    problems: list[str] = []
    found = sheets_by_image(sheets, index, problems)
    if found.keys() - images - set(dataset.unused):  # Names such as mask_1.jpg have misled, or slices were stacked.
        dataset = _as_pictures(root, [path for path in files if path not in dataset.unused])
    dataset = replace(dataset, stray_masks=dataset.stray_masks + problems)
    if not found:
        return dataset
    cases = [
        single
        for case in dataset.cases
        for single in (one_case_a_file(case) if len(found.keys() & case.images.values()) > 1 else [case])
    ]
    return with_sheets(replace(dataset, cases=cases), found)


def read_annotation_file(file: Path, sheets: Sequence[Sheet]) -> Dataset:
    """Its images lie below its folder or, if that is one such as annotations/, beside it."""
    root = file.parent
    if parse_name(Path(root.resolve().name, "any.png"), Path()).in_mask_folder:
        root = Path(os.path.normpath(root / os.pardir))
    names = {plain_stem(Path(name)) for sheet in sheets for name in sheet.image_names}
    by_folder = defaultdict(list)
    for path in image_files(root):
        if plain_stem(path) in names:
            by_folder[path.parent, extension(path)].append(path)
    # Masks and predictions have the same names.
    files = [path for found in by_folder.values() if not holds_mask(found[0]) for path in found]
    if not files:
        return _without_images(file, sheets)
    problems: list[str] = []
    found = sheets_by_image(sheets, ImageIndex(root, files), problems)
    dataset = _as_pictures(root, sorted(found))
    cases = [single for case in dataset.cases for single in one_case_a_file(case)]
    return with_sheets(Dataset(file, cases, problems), found)


def _as_pictures(root: Path, files: Sequence[Path]) -> Dataset:
    """Each file as a 2D image, whatever its name says."""
    cases = cases_of_images(root, files, ())
    has_dicom = any(map(is_dicom, files))
    if has_dicom:
        from speckseg.data.layouts.dicom import with_patients  # pydicom loads only where there is DICOM.

        cases = with_patients(cases)
    return Dataset(root, with_inferred_patients(cases, joins_identified=has_dicom))


def _without_images(source: Path, sheets: Sequence[Sheet]) -> Dataset:
    return Dataset(source, with_inferred_patients(with_named_patients(cases_of_sheets(sheets))))
