"""From what a user names to cases."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import cast

from speckseg.core.errors import InputError, raise_problems
from speckseg.core.parallel import ordered_map
from speckseg.data.annotations.files import is_annotation, read_sheets
from speckseg.data.annotations.yolo import SETTINGS_SUFFIXES
from speckseg.data.cases import ONLY_CHANNEL, Case, Dataset
from speckseg.data.labels.missing import with_presumed_mask
from speckseg.data.layouts.annotated import (
    with_listed_sheets,
)
from speckseg.data.layouts.annotated_folders import read_annotation_file, with_annotations
from speckseg.data.layouts.approved import with_approved_masks
from speckseg.data.layouts.by_content import pair_by_evidence
from speckseg.data.layouts.csv_rows import WORKBOOK_SUFFIXES
from speckseg.data.layouts.drafts import masks_among_predictions, with_predicted_masks, without_drafts
from speckseg.data.layouts.files_seen import files_seen
from speckseg.data.layouts.folders import cases_of_images, one_case_a_file, pair_files
from speckseg.data.layouts.mask_content import holds_mask, is_dicom_mask
from speckseg.data.layouts.numbered_masks import parts_by_first_mask
from speckseg.data.layouts.predictions import MANIFEST_FILE, prediction_files
from speckseg.data.layouts.registry import LAYOUTS
from speckseg.data.layouts.side_files import without_side_files
from speckseg.data.layouts.table import read_table
from speckseg.data.masks.entries import split_entry
from speckseg.data.names import distinct_names, folded
from speckseg.data.patients.groups import (
    is_identified,
    joined_with_care,
    with_blanks_filled,
    with_inferred_patients,
    with_named_patients,
)
from speckseg.io.dicom_paths import SERIES_MARK, is_series
from speckseg.io.files import image_files, is_dicom


def find_dataset(source: Path, known_channels: Collection[str] = ()) -> Dataset:
    """The cases of a folder, a table or an annotation file, whether all, some or none of them have masks."""
    dataset = without_drafts(read_with_drafts(source, known_channels))
    if not any(case.images for case in dataset.cases):
        advice = "Put them in images/ and their masks in masks/."
        raise InputError(f"{source}: no images were found. {advice}{files_seen(source)}")
    return dataset


def find_inputs(
    sources: Sequence[Path],
    channels: Sequence[str],
    dims: int | None = None,
    passed_over: dict[Path, str] | None = None,
) -> list[Case]:
    """The cases to predict, each with a distinct name. A source is a file, a series or a data set.

    `passed_over` collects the images and masks that make no case, each with the reason.
    """
    passed_over = {} if passed_over is None else passed_over
    cases: list[Case] = []
    endings = list(channels)
    if len(channels) > 1:
        endings += [f"{index:04d}" for index in range(len(channels))]
    files_by_folder = defaultdict(list)
    slices = [source for source in sources if dims == 3 and source.is_file() and is_dicom(source)]
    homes = dict(zip(slices, _dicom().series_of(slices), strict=True)) if slices else {}
    series = set(homes.values())
    for source in dict.fromkeys(homes.get(source, source) for source in sources):
        if is_series(source) and (source in series or not source.is_dir()):
            name = source.resolve().name if source.is_dir() else f"{source.parent.resolve().name}_{source.name}"
            cases.append(Case(name.replace(f"_{SERIES_MARK}", "_"), {ONLY_CHANNEL: source}))
            continue
        if source.is_dir() or _is_table(source):
            cases += _cases_to_predict(_read(source, endings, dims), endings, passed_over)
        elif not source.exists():
            raise InputError(f"{source}: no such file or folder.")
        elif len(channels) == 1:
            cases.append(Case(distinct_names([source])[0], {ONLY_CHANNEL: source}))
        else:
            files_by_folder[source.parent].append(source)
    for folder, files in files_by_folder.items():
        cases += _cases_to_predict(pair_files(folder, files, endings), endings, passed_over)
    cases = list({case.first_image.absolute(): case for case in cases}.values())
    if len({folded(case.name) for case in cases}) < len(cases):
        names = distinct_names([case.first_image for case in cases])
        cases = [replace(case, name=name) for case, name in zip(cases, names, strict=True)]
    return cases


def _cases_to_predict(dataset: Dataset, channels: Sequence[str], passed_over: dict[Path, str]) -> list[Case]:
    """Every image of the data set. A name alone does not make a file a mask: it must pair, and hold a mask."""

    def is_mask(path: Path) -> bool:
        return holds_mask(path) if dataset.named_masks[path] else is_dicom_mask(path)

    verdicts = dict(zip(dataset.named_masks, ordered_map(is_mask, dataset.named_masks), strict=True))
    passed_over |= {path: "a mask" for path, verdict in verdicts.items() if verdict}
    passed_over |= dict.fromkeys(dataset.unused, "not an image of a case in this data set's layout")
    images = [path for path, verdict in verdicts.items() if not verdict]
    cases = list(dataset.cases)
    if images:
        cases += cases_of_images(dataset.source, images, channels)
    if list(channels) != [ONLY_CHANNEL] or _is_table(dataset.source):
        return cases
    return [single for case in cases for single in one_case_a_file(case)]


def find_truth(source: Path) -> Dataset:
    """The cases that have masks, in a data set or in a folder of masks alone."""
    dataset = without_drafts(find_masks(source))
    return replace(dataset, cases=[case for case in map(with_presumed_mask, dataset.cases) if case.mask])


def find_masks(source: Path, may_have_none: bool = False) -> Dataset:
    """The same with the predictions that nobody has changed, and with the images that have no mask."""
    dataset = read_with_drafts(source)
    cases = [case for case in dataset.cases if case.mask or case.prompt_file or case.is_presumed_healthy]
    if cases and not (source.is_dir() and all(map(_is_pair_of_masks, cases))):
        return dataset
    if may_have_none and dataset.cases and not holds_mask(dataset.cases[0].first_image):
        return dataset
    if not source.is_dir():
        raise_problems(dataset.stray_masks)
    masks = parts_by_first_mask(prediction_files(source) if source.is_dir() else [])
    if not masks:
        advice = "Give a folder of masks, or a data set that has them."
        raise InputError(f"{source}: no masks were found. {advice}{files_seen(source)}")
    cases = [
        Case(name, {}, mask, further_masks=tuple(masks[mask]))
        for name, mask in zip(distinct_names(list(masks)), masks, strict=True)
    ]
    cases = with_inferred_patients(with_named_patients(cases))
    return Dataset(source, cases, class_names=dataset.class_names)


def _is_pair_of_masks(case: Case) -> bool:
    """In a folder of masks alone, names such as p1 and p1_followup pair as an image and its mask would."""
    if not (case.mask and case.images) or is_annotation(case.mask):
        return False
    return split_entry(case.mask)[0].parent == case.first_image.parent and holds_mask(case.first_image)


def _is_table(source: Path) -> bool:
    return source.is_file() and source.suffix.lower() in (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)


def read_with_drafts(source: Path, known_channels: Collection[str] = ()) -> Dataset:
    """With the annotations, and with the masks in prediction folders, corrected or not."""
    if source.is_file() and source.suffix.lower() in SETTINGS_SUFFIXES:
        source = source.parent
    if source.is_file() and source.suffix.lower() != ".txt" and (sheets := read_sheets(source)):
        return with_approved_masks(read_annotation_file(source, sheets))
    skipped: dict[Path, str] = {}
    files = image_files(source, skipped) if source.is_dir() else []
    predicted = [folder for folder in skipped if (folder / MANIFEST_FILE).is_file()]
    dataset = _read(source, known_channels, files=files + masks_among_predictions(source, predicted))
    if not source.is_dir():
        dataset = with_listed_sheets(dataset)
    elif not dataset.is_complete:
        dataset = without_side_files(with_annotations(dataset, files))
    return with_approved_masks(with_predicted_masks(dataset, predicted), skipped)


def _read(
    source: Path, known_channels: Collection[str], dims: int | None = None, files: Sequence[Path] | None = None
) -> Dataset:
    """`dims` is that of the model, if the cases are for one. `files` are a folder's, if they have been listed."""
    if source.is_dir():
        files = image_files(source) if files is None else files
        dataset = next(filter(None, (read(source, files, known_channels) for read in LAYOUTS)), None)
        has_dicom = dataset is None and any(map(is_dicom, files))
        if has_dicom:
            dataset = cast(Dataset, _dicom().read_dicom_folder(source, files, known_channels, dims))
        dataset = dataset or pair_by_evidence(source, files, known_channels)
        # An anonymiser may give each visit a new ID, so folders can join what the headers part.
        return replace(dataset, cases=with_inferred_patients(dataset.cases, joins_identified=has_dicom))
    if not source.exists():
        raise InputError(f"{source}: no such folder or CSV.")
    if not _is_table(source):
        raise InputError(
            f"{source}: not a folder, a table or an annotation file. Save a spreadsheet as .xlsx or 'CSV UTF-8'."
        )
    dataset = read_table(source)
    return replace(dataset, cases=_with_patients_of_rows(dataset.cases))


def _with_patients_of_rows(rows: Sequence[Case]) -> list[Case]:
    """Identify whom the table does not, by names and DICOM, and only then add what the table and the paths suggest."""
    cases = [row if is_identified(row) else replace(row, group=None, group_is_inferred=False) for row in rows]
    asks_dicom = any(not case.group and is_dicom(case.first_image) for case in cases)
    if not any(case.group for case in cases):
        cases = with_named_patients(cases)
    if asks_dicom:
        cases = _dicom().with_patients(cases)
    cases = with_blanks_filled(cases)
    cases = joined_with_care(cases, [row.group for row in rows], joins_identified=True)
    return with_blanks_filled(with_inferred_patients(cases, joins_identified=asks_dicom))


def _dicom() -> ModuleType:
    from speckseg.data.layouts import dicom  # pydicom loads only where there is DICOM.

    return dicom
