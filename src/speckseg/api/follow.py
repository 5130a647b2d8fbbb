"""follow: match lesions between a patient's visits."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from speckseg.api.options import PathLike
from speckseg.api.visit_scans import ScanReader, from_masks, from_model
from speckseg.core.errors import InputError, raise_problems
from speckseg.core.lesion_tables import require_min_size
from speckseg.core.ownership import OutputFolder, source_of
from speckseg.core.parallel import ordered_map, successes
from speckseg.core.progress import log, track
from speckseg.core.storage import exclusive, write_csv
from speckseg.data.cases import as_alignment, distinct_file_names
from speckseg.data.channels import read_channel
from speckseg.data.labels.survey import LabelSpecs
from speckseg.report.follow_up_page import Patient, cohort_page, patient_page
from speckseg.report.page import REPORT_FILE, write_page
from speckseg.tracking.changes import (
    CHANGE_COLUMNS,
    CHANGES_FILE,
    LOAD_COLUMNS,
    LOADS_FILE,
    Change,
    VisitLoad,
    change_of,
    visit_loads,
)
from speckseg.tracking.history import follow_lesions
from speckseg.tracking.series import Series
from speckseg.tracking.visit_files import write_numbered_mask, write_transform
from speckseg.tracking.visits import Visit, read_visits

_PATIENTS_FOLDER = "patients"
_PATIENTS_AT_ONCE = 2  # Each holds a copy of every visit's scan.


@dataclass(frozen=True)
class FollowUp:
    changes: list[Change] = field(default_factory=list)
    """The rows of changes.csv: one for each lesion and visit."""
    loads: list[VisitLoad] = field(default_factory=list)
    """The rows of loads.csv: one for each visit and class."""
    failures: list[str] = field(default_factory=list)
    """One message for each visit that could not be read or registered."""


def follow(
    visits: PathLike,
    output: PathLike,
    *,
    model: PathLike | None = None,
    min_size: float = 0.0,
    label: LabelSpecs = None,
    ignore_label: LabelSpecs = None,
    registered: bool = False,
    align: str | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> FollowUp:
    """Register each patient's visits, and give every lesion a lasting number and a status at each.

    A visit that cannot be read or registered is listed in `failures`, and stops no other.

    Args:
        visits: A CSV or .xlsx table with the columns group, date, image and, without `model`, mask.
        output: The folder for changes.csv, loads.csv, report.html and each patient's numbered masks.
        model: A model folder. It outlines every visit, in place of the table's masks.
        min_size: Lists a lesion from the visit at which it is this large. In mm³, mm² in 2D, or pixels if uncalibrated.
        label: The mask values or segments that form each class. By default, those in the masks.
        ignore_label: The mask values that are neither lesion nor background.
        registered: Takes the visits to be aligned as their headers place them, and does not check that.
        align: "grid" or "rigid": how a visit's mask and channels are brought onto its first image's grid.
        device: For the model: "auto", "cpu", "mps", "cuda" or "cuda:N".
        overwrite: Also replaces files in `output` that were changed, or are not from this table.

    Raises:
        InputError: If an argument or the table is faulty, `output` is not free, or no visit could be read.
    """
    require_min_size(min_size)
    alignment = as_alignment(align)
    table, folder = Path(visits), Path(output)
    patients = read_visits(table)
    listed = [visit for of_patient in patients.values() for visit in of_patient]
    inputs = [path for visit in listed for path in (*visit.case.images.values(), *visit.case.masks)]
    target = OutputFolder(folder, overwrite, [table, *inputs])
    source = source_of("follow", [table], folder)
    earlier_files = target.written_below(_PATIENTS_FOLDER)
    target.require_free([CHANGES_FILE, LOADS_FILE, REPORT_FILE, *earlier_files], source)
    if model is None:
        reader = from_masks(listed, label, ignore_label, alignment)
    elif label or ignore_label:
        raise InputError("--label and --ignore-label choose among a mask's values. Leave them out with --model.")
    else:
        from speckseg.inference.model import load

        reader = from_model(listed, load(model, device), alignment)

    def follow_patient(group: str) -> Patient:
        return _followed(group, patients[group], reader, min_size, registered)

    with exclusive(folder), target.staged(source, CHANGES_FILE, earlier_files) as scratch:
        followed = ordered_map(follow_patient, track(list(patients), "Following"), _PATIENTS_AT_ONCE)
        done = _write_patients(followed, distinct_file_names(patients), reader.notes, scratch)
        if not done.loads:
            raise_problems(done.failures)
        write_csv(scratch / CHANGES_FILE, CHANGE_COLUMNS, map(asdict, done.changes))
        write_csv(scratch / LOADS_FILE, LOAD_COLUMNS, (load.cells() for load in done.loads))
    for note in reader.notes:
        log.warning("%s", note)
    return done


def _followed(group: str, visits: Sequence[Visit], reader: ScanReader, min_size: float, registered: bool) -> Patient:
    failures: list[str] = []
    scans = [scan for _, scan in successes(reader.read, visits, failures, workers=1)]
    if len({scan.grid.unit for scan in scans}) > 1:
        log.warning("%s: only some images are calibrated, so all are measured in pixels.", group)
        scans = [scan.uncalibrated() for scan in scans]
    series = Series.of(scans, registered)
    events = follow_lesions(series, min_size)
    labels = [entry.name for entry in reader.labels.classes]
    changes = [change_of(event, labels) for event in events]
    loads = list(visit_loads(series, events, labels, min_size))
    return Patient(group, series, events, changes, loads, [*failures, *series.failures.values()], min_size)


def _write_patients(patients: Iterable[Patient], names: dict[str, str], notes: list[str], folder: Path) -> FollowUp:
    """Write each one's files as it comes, so that only its rows stay in memory. A sole patient's page is the report."""
    done = FollowUp()
    pages = {group: f"{_PATIENTS_FOLDER}/{name}/{REPORT_FILE}" for group, name in names.items()}
    for patient in patients:
        own_folder = folder / _PATIENTS_FOLDER / names[patient.group]
        read = functools.lru_cache(2)(read_channel)
        page = patient_page(patient, read)
        for scan in reversed(patient.series.scans):  # The page has left the last ones in the cache.
            if scan not in patient.series.left_out:
                write_numbered_mask(own_folder, scan, read(scan.image_path), patient.events)
            if link := patient.series.links.get(scan):
                write_transform(own_folder, scan, link)
        if len(names) == 1:
            page.notes += notes
        write_page(own_folder if len(names) > 1 else folder, page)
        done.changes.extend(patient.changes)
        done.loads.extend(patient.loads)
        done.failures.extend(patient.failures)
    if len(names) > 1:
        write_page(folder, cohort_page(done.loads, pages, done.failures, notes))
    return done
