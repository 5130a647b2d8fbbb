"""measure: count and size the lesions of any masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from speckseg.api.measured_masks import MeasuredMasks, find_measured_masks, read_measured
from speckseg.api.options import PathLike
from speckseg.core.errors import InputError, raise_problems
from speckseg.core.lesion import LesionMeasures
from speckseg.core.lesion_tables import (
    CASE_COLUMNS,
    CASES_FILE,
    DETAIL_COLUMNS,
    LESION_COLUMNS,
    LESIONS_FILE,
    LesionLoad,
    lesion_cells,
    require_min_size,
)
from speckseg.core.numbered_lesions import number_lesions
from speckseg.core.ownership import OutputFolder, source_of
from speckseg.core.parallel import successes
from speckseg.core.progress import log, track
from speckseg.core.storage import csv_writer, exclusive, write_csv
from speckseg.data.cases import Case, as_alignment, distinct_file_names
from speckseg.data.labels.survey import LabelSpecs
from speckseg.data.layouts.predictions import MANIFEST_FILE
from speckseg.report.case_page import case_page
from speckseg.report.measurement_page import measurement_page
from speckseg.report.page import REPORT_FILE, write_page

_PAGES_FOLDER = "cases"
_FAILURES_SHOWN = 20


@dataclass(frozen=True)
class Measurements:
    cases: list[LesionLoad]
    """The rows of cases.csv: one for each case and class."""
    pages: dict[str, Path]
    """The page written for each case."""
    failures: list[str]
    """One message for each mask that could not be measured."""


def measure(
    data: PathLike,
    output: PathLike,
    *,
    min_size: float = 0.0,
    label: LabelSpecs = None,
    ignore_label: LabelSpecs = None,
    channel: str | None = None,
    align: str | None = None,
    pages: bool = True,
    overwrite: bool = False,
) -> Measurements:
    """Count and size the lesions of masks from any source. A faulty mask is listed in `failures`, and stops no other.

    Args:
        data: A data set's folder or CSV, a prediction folder, a folder of masks alone, or one mask.
        output: The folder for cases.csv, lesions.csv, report.html and a page for each case.
        min_size: Counts only lesions this large. In mm³, mm² in 2D, or pixels if uncalibrated.
        label: The mask values or segments that form each class. By default, the model's or those in the masks.
        ignore_label: The mask values that are neither lesion nor background.
        channel: The channel to show and to take intensities from. By default, the first.
        align: "grid" resamples a mask that lies on another grid onto its image, and measures it there.
        pages: False leaves out the cases' pages, which take most of the time.
        overwrite: Also replaces files in `output` that were changed, or are not from this data.

    Raises:
        InputError: If an argument is faulty, `output` is not free, or no mask could be measured.
    """
    require_min_size(min_size)
    folder = Path(output)
    if (folder / MANIFEST_FILE).exists():
        raise InputError(f"{folder}: it holds predictions, which have tables of their own. Choose another folder.")
    target = OutputFolder(folder, overwrite, [Path(data)])
    source = source_of("measure", [Path(data)], folder)
    earlier_pages = target.written_below(_PAGES_FOLDER)
    target.require_free([CASES_FILE, LESIONS_FILE, REPORT_FILE, *earlier_pages], source)
    found = find_measured_masks(Path(data), label, ignore_label, channel, as_alignment(align))
    log.info(found.labels.describe())
    page_names = _page_names(found.cases) if pages else {}
    target.require_free(page_names.values(), source)

    with exclusive(folder), target.staged(source, CASES_FILE, earlier_pages) as scratch:
        loads = _measure_cases(found, min_size, page_names, scratch)
        if not loads:
            raise_problems(found.failures)
        notes = found.notes + _unit_notes(loads)
        for note in notes:
            log.warning("%s", note)
        write_csv(scratch / CASES_FILE, CASE_COLUMNS, (load.cells() for load in loads))
        write_page(scratch, measurement_page(loads, page_names, notes + _failure_notes(found.failures)))
    written = {load.case: folder / page_names[load.case] for load in loads if pages}
    return Measurements(loads, written, found.failures)


def _measure_cases(found: MeasuredMasks, min_size: float, page_names: dict[str, str], folder: Path) -> list[LesionLoad]:
    """Write lesions.csv and the pages as the cases come, so that only their sums stay in memory."""
    class_names = [entry.name for entry in found.labels.classes]

    def measure_case(case: Case) -> tuple[list[LesionLoad], list[LesionMeasures]]:
        image, classes = read_measured(case, found.labels)
        lesions = number_lesions(case.name, classes, class_names, image, min_size, has_intensities=bool(case.images))
        if page_names:
            image_name = case.first_image.name if case.images else None
            write_page(folder, case_page(image, lesions, image_name), page_names[case.name])
        return lesions.loads, lesions.measures

    loads: list[LesionLoad] = []
    with csv_writer(folder / LESIONS_FILE, ("case", "lesion", *LESION_COLUMNS, *DETAIL_COLUMNS)) as add_lesion:
        for case, (of_case, measures) in successes(measure_case, track(found.cases, "Measuring"), found.failures):
            loads += of_case
            for number, lesion in enumerate(measures, 1):
                add_lesion(lesion_cells(lesion) | {"case": case.name, "lesion": number})
    return loads


def _page_names(cases: Sequence[Case]) -> dict[str, str]:
    names = distinct_file_names(case.name for case in cases)
    return {case: f"{_PAGES_FOLDER}/{name}.html" for case, name in names.items()}


def _unit_notes(loads: Sequence[LesionLoad]) -> list[str]:
    examples = {load.size_unit: load.case for load in reversed(loads)}
    if len(examples) == 1:
        return []
    listed = " and ".join(f"{unit} ({case})" for unit, case in sorted(examples.items()))
    if loads[0].min_size:
        raise InputError(f"--min-size has no one meaning, as cases are sized in {listed}. Measure each kind by itself.")
    return [f"Cases are sized in {listed}, so not all of them compare. The column size_unit tells them apart."]


def _failure_notes(failures: Sequence[str]) -> list[str]:
    notes = [f"Not measured: {failure}" for failure in failures[:_FAILURES_SHOWN]]
    if len(failures) > _FAILURES_SHOWN:
        notes.append(f"{len(failures) - _FAILURES_SHOWN:,} more are not measured.")
    return notes
