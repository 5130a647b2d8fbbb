"""What an image without a mask is: an error, unlabelled or healthy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from speckseg.data.annotations.files import is_annotation, read_sheet
from speckseg.data.annotations.prompts import open_marks
from speckseg.data.annotations.sheet import Shape
from speckseg.data.cases import Case, MissingMasks
from speckseg.data.labels.meaning import IGNORED, Labels
from speckseg.data.masks.entries import class_name_of, healthy_mask

_WAYS_OUT = (
    "Add its mask, or say what such images are: --missing-masks unlabelled leaves them out, and "
    "--missing-masks healthy counts them as empty."
)
_LISTED_CASES = 20


@dataclass(frozen=True)
class Settled:
    cases: list[Case]
    """Each has a mask, which may be an empty one."""
    unlabelled: list[Case]
    notes: list[str]


def has_truth(case: Case, missing_masks: MissingMasks | None) -> bool:
    """Whether the case takes part, as far as can be told before the classes are known."""
    if missing_masks == "unlabelled":
        return case.mask is not None and not _is_presumed_healthy(case)
    return case.mask is not None or case.is_presumed_healthy or missing_masks == "healthy"


def with_presumed_mask(case: Case) -> Case:
    """An empty mask for an image that its format takes for healthy."""
    return replace(case, mask=healthy_mask(case.first_image)) if case.is_presumed_healthy and not case.mask else case


def settle_missing(
    cases: Sequence[Case], labels: Labels, missing_masks: MissingMasks | None, problems: list[str]
) -> Settled:
    """Leave out or fill in the cases that have no mask of the classes. Without `missing_masks`, they are problems."""
    kept, unlabelled, filled, presumed = [], [], [], []
    for case in (_with_masks_of(case, labels) for case in cases):
        marks = marks_without_outline(case, labels)
        if case.prompt_file and not case.mask and not marks:  # Its boxes are of other classes.
            case = replace(case, mask=case.prompt_file)
        if missing_masks == "unlabelled" and (marks or not has_truth(case, missing_masks)):
            unlabelled.append(case)
        elif marks:
            problems.append(unoutlined_message(case, marks[0]))
        elif _is_presumed_healthy(case):
            presumed.append(case)
            kept.append(with_presumed_mask(case))
        elif case.mask:
            kept.append(case)
        elif missing_masks == "healthy":
            filled.append(case)
            kept.append(replace(case, mask=healthy_mask(case.first_image)))
        else:
            problems.append(f"{case.first_image}: it has no mask. {_WAYS_OUT}")
    notes = _class_file_notes(kept, labels) + _filled_mark_notes(kept, labels)
    if unlabelled:
        notes.append(f"{len(unlabelled)} unlabelled case(s) are left out: {_listed(unlabelled)}.")
    if filled:
        notes.append(f"{len(filled)} case(s) without a mask count as healthy: {_listed(filled)}.")
    if presumed and not missing_masks:
        notes.append(
            f"{len(presumed)} of {len(kept)} images have no shape, and so count as healthy: {_listed(presumed)}. If "
            "nobody has labelled them yet, add --missing-masks unlabelled."
        )
    return Settled(kept, unlabelled, notes)


def unoutlined_message(case: Case, mark: Shape | None = None) -> str:
    assert case.prompt_file is not None
    sheet = read_sheet(case.prompt_file)
    mark = mark or sheet.prompts[0]
    return (
        f"{sheet.file}, {mark.entry}: it marks '{mark.name}' on {case.name} with a {mark.kind} only, and boxes and "
        "points are no masks. Turn them into outlines with 'speckseg label', or leave such images out with "
        "--missing-masks unlabelled."
    )


def _is_presumed_healthy(case: Case) -> bool:
    """A mask that was made since takes the presumption's place. A case without images keeps its empty sheet."""
    return case.is_presumed_healthy and not (case.mask and case.images)


def _with_masks_of(case: Case, labels: Labels) -> Case:
    """Less the files of other classes. Where only another reader has drawn, the image is not thereby healthy."""
    numbers = {path: labels.segment_class(name, 0) for path in case.masks if (name := class_name_of(path))}
    if not numbers:
        return case
    if not set(numbers.values()) - {0, IGNORED}:
        return case.with_masks(())
    return case.with_masks([path for path, number in numbers.items() if number])


def marks_without_outline(case: Case, labels: Labels | None) -> list[Shape]:
    """Only --label can say that a box is of something else."""
    marks = open_marks(case)
    return [mark for mark in marks if not (labels and labels.may_overlap) or labels.segment_class(mark.name, 0)]


def _class_file_notes(cases: Sequence[Case], labels: Labels) -> list[str]:
    held = {
        case.name: {labels.segment_class(name, 0) for name in names}
        for case in cases
        if (names := list(filter(None, map(class_name_of, case.masks))))
    }
    notes = []
    for number, entry in enumerate(labels.classes, 1):
        if lacking := [name for name, numbers in held.items() if number not in numbers]:
            notes.append(
                f"{len(lacking)} of {len(held)} cases have no mask file of '{entry.name}' and count as free of it, "
                f"such as {lacking[0]}."
            )
    return notes


def _filled_mark_notes(cases: Sequence[Case], labels: Labels) -> list[str]:
    sheets = (read_sheet(case.mask) for case in cases if case.mask and is_annotation(case.mask))
    marks = [(sheet.file, shape) for sheet in sheets for shape in sheet.drawn if shape.kind != "outline"]
    filled = [f"{file}, {shape.entry}" for file, shape in marks if labels.segment_class(shape.name, 0)]
    if not filled:
        return []
    return [
        f"{len(filled)} boxes or points lie beside outlines, and are filled as their tool does, such as {filled[0]}."
    ]


def _listed(cases: Sequence[Case]) -> str:
    names = ", ".join(case.name for case in cases[:_LISTED_CASES])
    return names if len(cases) <= _LISTED_CASES else f"{names} and {len(cases) - _LISTED_CASES} more"
