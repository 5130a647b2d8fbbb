"""Read a whole data set once: find every problem, decide the labels, measure the cases and split them."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from speckseg.core.errors import InputError, raise_problems
from speckseg.core.grid import Grid
from speckseg.core.parallel import successes
from speckseg.core.progress import log, track
from speckseg.data.audit.case_facts import CaseFacts, CropFacts, measure_case
from speckseg.data.audit.fingerprint import Fingerprint
from speckseg.data.audit.value_sketch import ValueSketch
from speckseg.data.cases import Alignment, Case, MissingMasks
from speckseg.data.channels import pick_channels, read_case_image
from speckseg.data.labels.case_classes import exif_notes, read_case_classes
from speckseg.data.labels.meaning import Labels
from speckseg.data.labels.missing import settle_missing, unoutlined_message, with_presumed_mask
from speckseg.data.labels.notes import mask_notes
from speckseg.data.labels.survey import LabelSpecs, decide_labels, survey_masks
from speckseg.data.layouts.discovery import find_dataset
from speckseg.data.layouts.drafts import draft_notes
from speckseg.data.layouts.files_seen import files_seen
from speckseg.data.patients.duplicates import Thumbnail, thumbnail
from speckseg.data.remembered import forget_stale, remembered
from speckseg.data.splits import assign_splits, merge_given_folds, require_patients_apart, with_folds, with_groups


@dataclass(frozen=True, eq=False)
class Audit:
    source: Path
    cases: list[Case]
    """The sound cases, each marked 'train' or 'val'."""
    test_cases: list[Case]
    """Listed, and never read."""
    channels: list[str]
    labels: Labels
    facts: dict[str, CaseFacts]
    problems: list[str]
    notes: list[str] = field(default_factory=list)
    """Where reading the masks took a judgement."""
    unlabelled: list[Case] = field(default_factory=list)
    """Left out for want of a mask."""
    is_growing: bool = False
    """Whether more masks are expected, which must then move no case across the split."""

    @property
    def digest(self) -> str:
        """Of every case's voxels, classes and side."""
        facts = [(self.facts[case.name], case.split, case.fold) for case in self.cases]
        parts = sorted(f"{found.content_hash} {found.classes_hash} {split} {fold}" for found, split, fold in facts)
        return hashlib.sha256("".join(parts).encode()).hexdigest()[:32]

    def side(self, split: str) -> list[Case]:
        return [case for case in self.cases if case.split == split]

    def holding_out(self, fold: int | None) -> Audit:
        """The same cases, split for this fold or, without one, as the data set or the usual rule has it."""
        cases = assign_splits(self.cases, fold, lambda case: self.facts[case.name].has_lesions, self.is_growing)
        if not any(self.facts[case.name].has_lesions for case in cases if case.split == "train"):
            raise_problems(
                self.problems or [f"{self.source}: every training mask is empty. Check the masks and --label."]
            )
        return replace(self, cases=cases)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint([self.facts[case.name] for case in self.side("train")])


def audit_dataset(
    source: Path,
    label: LabelSpecs,
    ignore_label: LabelSpecs,
    channel: Sequence[str],
    fold: int | None,
    folds: int | None = None,
    missing_masks: MissingMasks | None = None,
    align: Alignment | None = None,
) -> Audit:
    """Faulty cases are left out and listed in `problems`. An error is raised only if no plan could be made.

    With `folds` and no `fold`, every case is marked 'train', and `holding_out` gives each fold.
    """
    dataset = find_dataset(source, channel)
    missing_masks = missing_masks or ("unlabelled" if dataset.is_being_labelled else None)
    if dataset.unoutlined:
        log.info("Passing over %d series, as their studies' masks refer to others.", len(dataset.unoutlined))
        dataset.cases = [case for case in dataset.cases if case.name not in dataset.unoutlined]
    dataset.cases = [replace(case, align=align) for case in dataset.cases]
    if folds:
        dataset.cases = merge_given_folds(dataset.cases, folds)
    held_out_folds = range(folds) if folds else [fold]
    for held_out in held_out_folds:
        require_patients_apart(dataset.cases, held_out)
    channels, layers = dataset.choose_channels(channel)
    problems = list(dataset.stray_masks)
    cases = [replace(case, layers=layers) for case in dataset.cases if case.split != "test"]
    _require_masks(source, cases, problems)
    survey = survey_masks([path for case in cases for path in case.masks], problems, remember=True)
    try:
        labels = decide_labels(survey, label, ignore_label, dataset.class_names)
    except InputError as error:
        raise_problems([f"{source}: {error}", *problems])
    readable = [case for case in cases if survey.unreadable.isdisjoint(case.masks)]
    settled = settle_missing(readable, labels, missing_masks, problems)
    cases = settled.cases
    masks = [(path, case.first_image) for case in cases for path in case.masks]
    notes = dataset.notes + draft_notes(dataset.drafts) + settled.notes
    notes += mask_notes(survey, labels) + exif_notes(masks, labels, problems)
    for note in notes:
        log.warning("%s", note)

    def measure(case: Case) -> CaseFacts:
        return _case_facts(pick_channels(case, channels), labels)

    facts = {case.name: found for case, found in successes(measure, track(cases, "Measuring"), problems)}
    forget_stale()
    if len({found.grid.unit for found in facts.values()}) > 1:
        log.info("Only some images are calibrated, so all are measured in pixels.")
        cases = [replace(case, in_pixels=True) for case in cases]
        in_mm = [case for case in cases if case.name in facts and facts[case.name].grid.in_mm]
        facts |= {case.name: found for case, found in successes(measure, in_mm, problems)}
    cases = _alike([pick_channels(case, channels) for case in cases if case.name in facts], facts, problems)
    if not cases:
        raise_problems(problems or [f"{source}: no case has a mask of these classes."])
    is_growing = missing_masks == "unlabelled" or bool(dataset.drafts)
    # Reading every unlabelled volume would take long, and volumes seldom have near copies.
    waiting = settled.unlabelled if fold is None and not folds and facts[cases[0].name].grid.is_planar else []
    cases = _grouped(cases, facts, waiting, dataset.cases)
    if folds:
        cases = [replace(case, split="train") for case in with_folds(cases, folds)]
        if (filled := len({case.fold for case in cases} - {None})) < folds:
            raise_problems(problems or [f"{source}: its cases are of {filled} patient(s), too few for {folds} folds."])
    test_cases = [case for case in dataset.cases if case.split == "test"]
    if missing_masks != "unlabelled":
        test_cases = list(map(with_presumed_mask, test_cases))
    problems = list(dict.fromkeys(problems))
    audit = Audit(source, cases, test_cases, channels, labels, facts, problems, notes, settled.unlabelled, is_growing)
    return audit if folds and fold is None else audit.holding_out(fold)


def _case_facts(case: Case, labels: Labels) -> CaseFacts:
    def measure() -> CaseFacts:
        image = read_case_image(case)
        return measure_case(image, read_case_classes(case, labels, image.grid), len(labels.classes))

    settings = len(case.images), case.layers, case.in_pixels, case.align, labels.model_dump_json()
    parts = CaseFacts, CropFacts, Grid, Thumbnail, ValueSketch
    return remembered(measure, [*case.images.values(), *case.masks], settings, parts)


def _require_masks(source: Path, cases: Sequence[Case], problems: Sequence[str]) -> None:
    if any(case.mask for case in cases):
        return
    if marked := [case for case in cases if case.prompt_file]:
        raise InputError(unoutlined_message(marked[0]))
    advice = "Put them in masks/ beside images/, name them NAME_mask, or list the pairs in a CSV."
    raise_problems([f"{source}: no masks to train on were found. {advice}{files_seen(source)}", *problems])


def _grouped(
    cases: Sequence[Case], facts: dict[str, CaseFacts], waiting: Sequence[Case], order: Sequence[Case]
) -> list[Case]:
    """The images that are `waiting` for masks take part, or their arrival would join groups across the split."""
    thumbnails = {case.name: facts[case.name].thumbnail for case in cases}
    others = successes(lambda case: thumbnail(read_case_image(case)), waiting, [])
    thumbnails |= {case.name: found for case, found in others}
    by_name = {case.name: case for case in (*cases, *waiting)}
    names = [case.name for case in order if case.name in thumbnails]
    grouped = with_groups([by_name[name] for name in names], [thumbnails[name] for name in names])
    return [case for case in grouped if case.name in facts]


def _alike(cases: list[Case], facts: dict[str, CaseFacts], problems: list[str]) -> list[Case]:
    """The cases of the commonest kind. One model cannot take both 2D images and volumes, or two channel counts."""
    if not cases:
        return cases

    def dims_and_unit(found: CaseFacts) -> str:
        return f"{found.grid.dims}D, measured in {found.grid.unit}"

    def channels(found: CaseFacts) -> str:
        grey_or_colour = found.grid.is_planar and found.channels in (1, 3)
        return "grey or RGB" if grey_or_colour else f"of {found.channels} channel(s)"

    for trait in (dims_and_unit, channels):
        usual = Counter(trait(facts[case.name]) for case in cases).most_common(1)[0][0]
        problems += [
            f"{case.first_image}: it is {trait(facts[case.name])}, and most cases are {usual}. Convert or remove it."
            for case in cases
            if trait(facts[case.name]) != usual
        ]
        cases = [case for case in cases if trait(facts[case.name]) == usual]
    return cases
