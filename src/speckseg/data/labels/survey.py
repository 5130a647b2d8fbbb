"""Decide what masks mean, once for a data set, from what all of them hold."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from speckseg.core.errors import InputError
from speckseg.core.parallel import successes
from speckseg.core.progress import track
from speckseg.data.labels.alignment import read_any_mask
from speckseg.data.labels.mask_facts import MaskFacts, ValueSurvey
from speckseg.data.labels.meaning import MAX_CLASSES, Labels
from speckseg.data.labels.segment_labels import segment_labels
from speckseg.data.labels.value_labels import value_labels
from speckseg.data.masks.colours import NOT_A_MASK
from speckseg.data.masks.shades import NOISE_LEVELS
from speckseg.data.masks.values import Mask, values_text
from speckseg.io.files import is_lossy

LabelSpecs = str | int | Iterable[str | int] | None

_MAX_SMALL_LABEL = 4


def survey_masks(paths: Sequence[Path], problems: list[str], may_be_maps: bool = False) -> ValueSurvey:
    """A file that is no mask is left out and adds to `problems`. Predictions `may_be_maps` of probabilities."""

    def look(path: Path) -> MaskFacts | tuple[tuple[str, int], ...]:
        mask = read_any_mask(path)
        if not isinstance(mask, Mask):
            return tuple((segment.name, segment.number) for segment in mask.segments)
        facts = MaskFacts.of(mask)
        if not may_be_maps:
            _require_drawn(facts)
        return facts

    found = dict(successes(look, track(paths, "Reading masks"), problems))
    masks = [facts for facts in found.values() if isinstance(facts, MaskFacts)]
    problems += _drowned_in_noise(masks, may_be_maps)
    return ValueSurvey(masks, {path: segments for path, segments in found.items() if isinstance(segments, tuple)})


def decide_labels(survey: ValueSurvey, wanted: LabelSpecs, ignore: LabelSpecs, names: Mapping[int, str]) -> Labels:
    """The meaning of a data set's masks, from the values that they hold and from --label and --ignore-label."""
    if not survey.segments:
        return value_labels(survey, listed_specs(wanted), listed_specs(ignore), names)
    labels = segment_labels(survey.segments, listed_specs(wanted), listed_specs(ignore), mixed=bool(survey.masks))
    numbers = {number for segments in survey.segments.values() for _, number in segments}
    if survey.graded_example or (strange := survey.files_with_value.keys() - numbers):
        held = "shades" if survey.graded_example else values_text(sorted(strange))
        raise InputError(f"Some masks name their segments, and others hold {held}, which is none. Save all in one way.")
    if len(labels.classes) > MAX_CLASSES:
        raise InputError(f"The masks hold over {MAX_CLASSES} segments. Choose some with --label.")
    return labels


def listed_specs(specs: LabelSpecs) -> list[str]:
    if isinstance(specs, str | int):
        return [str(specs)]
    return [str(spec) for spec in specs or ()]


def _require_drawn(mask: MaskFacts) -> None:
    if mask.photographic:
        raise InputError(f"{mask.path}: {NOT_A_MASK}")
    if mask.level and mask.surround and mask.level / 5 < mask.surround < mask.level * 5 / 6:
        raise InputError(
            f"{mask.path}: it has soft edges on a background of {mask.surround:g}. Save it with a background of 0."
        )


def _drowned_in_noise(masks: Sequence[MaskFacts], may_be_maps: bool) -> list[str]:
    """Labels such as 1 do not survive JPEG. A faint file among bright ones may be a weak map, or only noise."""
    tops = {mask.path: mask.values[-1] for mask in masks if mask.values and is_lossy(mask.path)}
    if max(tops.values(), default=0) >= NOISE_LEVELS:
        tops = {path: top for path, top in tops.items() if top <= _MAX_SMALL_LABEL and not may_be_maps}
    return [
        f"{path}: its highest value is {top:g}, which is lost in the noise of its compression. Save the mask as PNG, "
        "from the tool that drew it."
        for path, top in tops.items()
    ]
