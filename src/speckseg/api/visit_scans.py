"""Read a visit's image with its lesions, from its mask or from a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from speckseg.core.errors import InputError, raise_problems
from speckseg.core.progress import log
from speckseg.data.cases import ONLY_CHANNEL, Alignment
from speckseg.data.channels import read_channel
from speckseg.data.labels.case_classes import exif_notes, read_case_classes
from speckseg.data.labels.meaning import Labels
from speckseg.data.labels.notes import mask_notes
from speckseg.data.labels.survey import LabelSpecs, decide_labels, survey_masks
from speckseg.tracking.scans import Scan
from speckseg.tracking.visits import Visit

if TYPE_CHECKING:
    from speckseg.inference.model import Model

_TRACE_SHARE = 0.5
"""Of a class's threshold. What the model marks from there on is just under it."""


@dataclass(frozen=True)
class ScanReader:
    labels: Labels
    read: Callable[[Visit], Scan]
    notes: list[str]


def from_masks(
    visits: Sequence[Visit], label: LabelSpecs, ignore_label: LabelSpecs, align: Alignment | None
) -> ScanReader:
    if not any(visit.case.mask for visit in visits):
        raise InputError("The table lists no masks. Add a column 'mask', or have a model draw them with --model.")
    masks = [(path, visit.case.first_image) for visit in visits for path in visit.case.masks]
    faults: list[str] = []  # Each is named again when its visit is read, and stops no other.
    survey = survey_masks(list(dict.fromkeys(path for path, _ in masks)), faults)
    if not (survey.masks or survey.segments):
        raise_problems(faults)
    labels = decide_labels(survey, label, ignore_label, {})
    log.info(labels.describe())
    notes = mask_notes(survey, labels) + exif_notes(masks, labels, faults)

    def read(visit: Visit) -> Scan:
        case = replace(visit.case, align=align)
        raise_problems([fault for fault in faults if fault.startswith(tuple(f"{path}:" for path in case.masks))])
        image = read_channel(case.first_image)
        classes = read_case_classes(case, labels, image.grid)
        return Scan.of(visit, case.first_image, image, classes, len(labels.classes))

    return ScanReader(labels, read, notes)


def from_model(visits: Sequence[Visit], model: Model, align: Alignment | None) -> ScanReader:
    notes = []
    if any(visit.case.mask for visit in visits):
        notes.append("The table's masks are not used: the model has outlined every visit, so that they compare.")
    return ScanReader(model.card.labels, partial(_predicted, model, align, notes), notes)


def _predicted(model: Model, align: Alignment | None, notes: list[str], visit: Visit) -> Scan:
    case = visit.case
    is_folder = list(case.images) == [ONLY_CHANNEL] and case.first_image.is_dir()  # The model picks its series there.
    result = model.predict(case.first_image if is_folder else replace(case, align=align))
    notes += [f"{visit.group}, {visit.date}: {warning}" for warning in result.warnings]
    traces = [
        result.maps.components(index, _TRACE_SHARE * point.threshold)[0].flat_indices
        for index, point in enumerate(model.card.operating_points)
    ]
    return Scan.of(visit, result.sources[0], result.image, result.classes, len(traces), traces)
