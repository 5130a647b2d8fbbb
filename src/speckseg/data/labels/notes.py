"""Say where reading a set of masks took a judgement, so that a person can check it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from speckseg.data.labels.mask_facts import MaskFacts, ValueSurvey
from speckseg.data.labels.meaning import Labels
from speckseg.data.labels.odd_values import background_values, rare_values
from speckseg.data.labels.segment_labels import segment_notes
from speckseg.data.masks.shades import NEAR_WHITE, NOISE_LEVELS
from speckseg.data.masks.values import values_text

_MIN_PEAK_SHARE = 0.75


def mask_notes(survey: ValueSurvey, labels: Labels, noun: str = "masks") -> list[str]:
    """`noun` is what the notes call the files."""
    notes = segment_notes(survey.segments, labels, noun) if survey.segments else []
    doubts = [*_value_doubts(survey, labels), *_shade_doubts(survey, labels)]
    total = len(survey.masks)
    return notes + [_files_note([mask.path for mask in masks], total, noun, doubt) for masks, doubt in doubts if masks]


def _files_note(paths: Sequence[Path], total: int, noun: str, doubt: str) -> str:
    example = f"such as {paths[0]}" if len(paths) > 1 else paths[0]
    return f"In {len(paths)} of {total} {noun} ({example}), {doubt}"


def _value_doubts(survey: ValueSurvey, labels: Labels) -> Iterator[tuple[list[MaskFacts], str]]:
    def holding(values: set[int]) -> list[MaskFacts]:
        return [mask for mask in survey.masks if not values.isdisjoint(mask.voxels)]

    class_values = {value for entry in labels.classes for value in entry.values}
    backgrounds = background_values(survey) - class_values
    yield holding(backgrounds), f"the background is {values_text(sorted(backgrounds))} and not 0."
    survey = survey.without(backgrounds)
    labelled = survey.without(labels.ignored)
    yield labelled.lit_all_round, "every corner is marked. Check that the lesions are not black on white."
    rare = rare_values(survey)
    strays = rare.keys() & set(labels.ignored)
    voxels = sum(mask.voxels[value] for value in strays for mask in rare[value])
    strays_text = values_text(sorted(strays))
    yield holding(strays), f"{voxels} voxels with the rare values {strays_text} are ignored. --label can keep them."
    if labels.rule != "values":
        return
    if len(labels.classes) > 1 and (rare_classes := rare.keys() & class_values):
        yield holding(rare_classes), f"there is a class that few masks hold: {values_text(sorted(rare_classes))}."
    unused = {int(value) for value in survey.files_with_value} - class_values - set(labels.ignored)
    if 255 in unused:
        yield holding({255}), "255 counts as background. If it marks uncertain voxels, add --ignore-label 255."
    apart = unused - {value for mask in holding(class_values) for value in mask.values}
    if apart and class_values & survey.files_with_value.keys():
        apart_text = values_text(sorted(apart))
        yield holding(apart), f"{apart_text} counts as background, though it never occurs beside a class."


def _shade_doubts(survey: ValueSurvey, labels: Labels) -> Iterator[tuple[list[MaskFacts], str]]:
    if labels.rule == "values":
        return
    images = [mask for mask in survey.masks if mask.photographic]
    yield images, "shades fill whole areas. They are read as probabilities, so check that they are not images."
    graded = [mask for mask in survey.masks if mask.level]
    if labels.rule == "shades":
        top = survey.top_shade or 0
        scale = labels.full_scale
        if top < _MIN_PEAK_SHARE * scale:
            reading = f"They count as weak maps, with a threshold of {scale / 2:g}."
            yield graded, f"no value is above {top:g} of {scale:g}. {reading}"
        return
    faint = [mask for mask in graded if mask.values[-1] <= labels.threshold(mask.level or 0)]
    yield faint, "there are only faint shades, which count as empty."
    dim = [mask for mask in graded if labels.full_scale == 255 and NOISE_LEVELS <= (mask.level or 0) < NEAR_WHITE]
    yield dim, "the lesions are darker than white, so the threshold is half their brightness."
    stained = [mask for mask in survey.masks if mask.solid_stains]
    yield stained, f"patches of values below {NOISE_LEVELS} count as stains on the background."
