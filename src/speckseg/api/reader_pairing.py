"""Join two readers' masks of the same cases. Nothing here depends on which reader is named first."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from speckseg.core.errors import InputError, raise_problems
from speckseg.data.cases import ONLY_CHANNEL, Case, Dataset, MissingMasks
from speckseg.data.labels.case_classes import exif_notes
from speckseg.data.labels.mask_facts import ValueSurvey
from speckseg.data.labels.meaning import Labels
from speckseg.data.labels.missing import has_truth, settle_missing
from speckseg.data.labels.notes import mask_notes
from speckseg.data.labels.survey import LabelSpecs, decide_labels, survey_masks
from speckseg.data.layouts.discovery import find_masks
from speckseg.data.layouts.drafts import untouched_predictions
from speckseg.data.layouts.predictions import prediction_files
from speckseg.data.masks.entries import healthy_mask
from speckseg.data.masks.values import value_text
from speckseg.data.names import distinct_names, folded
from speckseg.data.patients.groups import is_identified, joined, with_inferred_patients, with_named_patients
from speckseg.data.splits import select_cases
from speckseg.evaluation.readers import Both, ReaderPair
from speckseg.inference.manifest import read_manifest
from speckseg.io.files import extension, is_dicom, stem

_ENDING = re.compile(r"[ _.-][^ _.-]*[^\W\d_][^ _.-]*$")
"""A last part with a letter in it, such as _seg or _r2. A bare number may be the case's own."""


@dataclass(frozen=True, eq=False)
class ReaderSources:
    names: Both[str]
    pairs: list[ReaderPair]
    labels: Both[Labels]


def pair_readers(
    sources: Both[Path],
    label: LabelSpecs,
    ignore_label: LabelSpecs,
    split: str | None,
    fold: int | None,
    missing: MissingMasks | None,
) -> tuple[ReaderSources, list[str]]:
    """The cases that both readers outlined, and any doubts."""
    first_name, second_name = distinct_names([source.resolve() for source in sources])
    names = first_name, second_name
    first, second = (_reader_cases(source, missing) for source in sources)
    raise_problems([*first.stray_masks, *second.stray_masks])
    guide, other = sorted((first, second), key=_knowledge, reverse=True)
    guided, partnered, alone = _matched(guide, other, split, fold, missing)
    sides = (guided, partnered) if guide is first else (partnered, guided)
    labels, notes = _reader_labels(sides, names, label, ignore_label, other.class_names | guide.class_names)

    problems: list[str] = []
    masks = []
    for name, dataset, cases, meaning in zip(names, (first, second), sides, labels, strict=True):
        settled = settle_missing(cases, meaning, missing, problems)
        masks.append({case.name: case.masks for case in settled.cases})
        notes += [f"{name}: {note}" for note in (*dataset.notes, *settled.notes)]
        notes += _unpaired_notes(name, alone[dataset is other], missing) + _prediction_notes(name, cases)
    raise_problems(problems)
    pairs = [
        ReaderPair(case.name, case.group or case.name, (masks[0][case.name], masks[1][case.name]), _image(case))
        for case in guided
        if case.name in masks[0] and case.name in masks[1]
    ]
    if not pairs:
        raise InputError("No case is left that both readers have labelled.")
    return ReaderSources(names, pairs, labels), notes


def _matched(
    guide: Dataset, other: Dataset, split: str | None, fold: int | None, missing: MissingMasks | None
) -> tuple[list[Case], list[Case], Both[list[Case]]]:
    """The cases to compare with the guide's masks, the same with the other's, and those that each has alone."""
    if _is_mask_file(guide.source) and _is_mask_file(other.source):
        partners = {guide.cases[0].name: other.cases[0]}
    else:
        partners = _partners(guide.cases, other.cases)
    cases = select_cases(guide.cases, split, fold)
    if not any(case.name in partners for case in cases):
        first, second = sorted((guide.source, other.source))
        raise InputError(f"{first} and {second} have no case in common. Give each case's masks one name in both.")
    taken = {partner.name for partner in partners.values()}
    guide_alone = [case for case in cases if case.name not in partners]
    other_alone = [case for case in other.cases if case.name not in taken and split is None and fold is None]
    if missing == "healthy":
        if clashing := {case.name for case in cases} & {case.name for case in other_alone}:
            raise InputError(f"The readers' cases '{min(clashing)}' have different files. Name them alike, or apart.")
        cases += map(_left_empty, other_alone)
        partners |= {case.name: _left_empty(case) for case in guide_alone} | {case.name: case for case in other_alone}
    shared = _grouped(cases, partners)
    shared = [replace(case, images=case.images or partners[case.name].images) for case in shared]
    partnered = [replace(partners[case.name], name=case.name, images=case.images) for case in shared]
    return shared, partnered, (guide_alone, other_alone)


def _left_empty(case: Case) -> Case:
    """The case as a reader saw it who saved no mask."""
    return Case(case.name, case.images, healthy_mask(case.first_image if case.images else case.masks[0]))


def _image(case: Case) -> Path | None:
    return case.first_image if case.images else None


def _is_mask_file(source: Path) -> bool:
    return source.is_file() and bool(extension(source) or is_dicom(source))


def _reader_cases(source: Path, missing: MissingMasks | None) -> Dataset:
    """A reader may be a model, so its masks count even if nobody has changed them."""
    if _is_mask_file(source):
        return Dataset(source, [Case(stem(source), {}, source)])
    manifest = read_manifest(source) if source.is_dir() else None
    if manifest is None:
        dataset = find_masks(source)
        return replace(dataset, cases=[case for case in dataset.cases if has_truth(case, missing) or case.prompt_file])
    masks = prediction_files(source)
    images = {source / name: source / entry.source for name, entry in manifest.masks.items()}
    cases = [
        Case(name, {ONLY_CHANNEL: images[mask]} if mask in images and images[mask].exists() else {}, mask)
        for name, mask in zip(distinct_names(masks), masks, strict=True)
    ]
    return Dataset(source, with_inferred_patients(with_named_patients(cases)) if cases else [])


def _knowledge(dataset: Dataset) -> tuple[bool, bool, bool, Path]:
    """The side that says more of the cases gives them their names, images, patients and splits."""
    cases = dataset.cases
    has_sides = any(case.split or case.fold is not None for case in cases)
    return has_sides, any(map(is_identified, cases)), any(case.images for case in cases), dataset.source.resolve()


def _partners(cases: Sequence[Case], others: Sequence[Case]) -> dict[str, Case]:
    """For each case's name, the other reader's case. Cases pair by their names or, failing that, by their files'."""
    best: dict[str, Case] = {}
    namings: tuple[Callable[[Case], str], ...] = (
        lambda case: case.name,
        lambda case: stem(case.mask) if case.mask else case.name,
        lambda case: stem(case.first_image) if case.images else case.name,
    )
    for spell in (list, _without_common_ending):
        for own_naming in namings:
            for other_naming in namings:
                own = _by_name(cases, spell([folded(own_naming(case)) for case in cases]))
                theirs = _by_name(others, spell([folded(other_naming(case)) for case in others]))
                shared = {case.name: theirs[name] for name, case in own.items() if name in theirs}
                best = max(best, shared, key=len)
    return best


def _by_name(cases: Sequence[Case], names: Sequence[str]) -> dict[str, Case]:
    """A name that several cases share points at none of them."""
    uses = Counter(names)
    return {name: case for name, case in zip(names, cases, strict=True) if uses[name] == 1}


def _without_common_ending(names: list[str]) -> list[str]:
    while True:
        endings = {match[0] if (match := _ENDING.search(name)) else "" for name in names}
        if len(endings) != 1 or not (ending := endings.pop()):
            return names
        names = [name.removesuffix(ending) for name in names]


def _grouped(cases: Sequence[Case], partners: dict[str, Case]) -> list[Case]:
    """The cases that have a partner. Those that either side takes for one patient's share a group."""
    shared = [case for case in cases if case.name in partners]
    is_known = all(is_identified(partners[case.name]) for case in shared)
    return joined(shared, [partners[case.name].group for case in shared], joins_identified=is_known)


def _reader_labels(
    sides: Both[list[Case]], names: Both[str], label: LabelSpecs, ignore: LabelSpecs, class_names: dict[int, str]
) -> tuple[Both[Labels], list[str]]:
    """Both readers' masks are read as one set, unless each holds a single thing, whose value then does not matter."""
    problems: list[str] = []
    files = [[(path, _image(case)) for case in cases for path in case.masks] for cases in sides]
    surveys = [survey_masks([path for path, _ in side], problems) for side in files]
    raise_problems(problems)
    notes = []
    if not (label or ignore) and all(map(_holds_one_thing, surveys)):
        first, second = (decide_labels(survey, None, None, class_names) for survey in surveys)
        things = [_thing(survey, labels) for survey, labels in zip(surveys, (first, second), strict=True)]
        if things[0] != things[1] and all(things):
            notes.append(f"The {things[0]} of {names[0]} and the {things[1]} of {names[1]} are read as one class.")
        if first.classes[0].name != second.classes[0].name:
            first, second = _named_lesion(first), _named_lesion(second)
    else:
        together = survey_masks(sorted({path for side in files for path, _ in side}), problems)
        first = second = decide_labels(together, label, ignore, class_names)
    for name, survey, side, labels in zip(names, surveys, files, (first, second), strict=True):
        notes += mask_notes(survey, labels, f"masks of {name}")
        notes += exif_notes(side, labels, problems)
    raise_problems(problems)
    return (first, second), notes


def _holds_one_thing(survey: ValueSurvey) -> bool:
    if not survey.segments:
        return survey.is_two_valued
    return not survey.masks and len({folded(name) for held in survey.segments.values() for name, _ in held}) <= 1


def _thing(survey: ValueSurvey, labels: Labels) -> str:
    """What a reader's one class is called. Nothing for a plain foreground, which names no structure."""
    entry = labels.classes[0]
    if survey.segments:
        return f"segment '{entry.segments[0]}'" if entry.segments else ""
    is_plain = survey.top_shade is not None or entry.values[0] >= 255 or not survey.files_with_value
    return "" if is_plain else f"value {value_text(entry.values[0])}"


def _named_lesion(labels: Labels) -> Labels:
    return labels.model_copy(update={"classes": (labels.classes[0].model_copy(update={"name": "lesion"}),)})


def _unpaired_notes(name: str, cases: Sequence[Case], missing: MissingMasks | None) -> list[str]:
    if not cases:
        return []
    fact = f"{len(cases)} case(s), such as {cases[0].name}, have a mask of {name} alone"
    if missing == "healthy":
        return [f"{fact}, and count as left empty by the other reader."]
    return [f"{fact}, and are left out. If the other reader saw no lesion in them, add empty masks."]


def _prediction_notes(name: str, cases: Sequence[Case]) -> list[str]:
    untouched = untouched_predictions([case.mask for case in cases if case.mask])
    if not untouched:
        return []
    return [f"{len(untouched)} mask(s) of {name} are a model's predictions that nobody has changed."]
