"""Decide what masks mean, once for a data set, from what all of them hold."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from speckseg.core.errors import InputError
from speckseg.core.parallel import successes
from speckseg.core.progress import track
from speckseg.data.annotations.drawing import Drawing
from speckseg.data.labels.case_classes import read_case_mask
from speckseg.data.labels.class_files import ClassFile
from speckseg.data.labels.drawn_names import IGNORED_NAMES, numbered_alike, require_names_of_classes
from speckseg.data.labels.mask_facts import MaskFacts, SegmentList, ValueSurvey
from speckseg.data.labels.meaning import MAX_CLASSES, Labels
from speckseg.data.labels.named_values import with_named_values
from speckseg.data.labels.segment_labels import segment_labels
from speckseg.data.labels.value_labels import value_labels
from speckseg.data.masks.colours import NOT_A_MASK
from speckseg.data.masks.entries import is_healthy_mask
from speckseg.data.masks.shades import NOISE_LEVELS
from speckseg.data.masks.values import Mask, values_text
from speckseg.data.names import folded
from speckseg.data.remembered import remembered
from speckseg.io.files import is_lossy

LabelSpecs = str | int | Iterable[str | int] | None

_MAX_SMALL_LABEL = 4


def survey_masks(
    paths: Sequence[Path], problems: list[str], may_be_maps: bool = False, remember: bool = False
) -> ValueSurvey:
    """A file that is no mask is left out and adds to `problems`. Predictions `may_be_maps` of probabilities.

    With `remember`, what the masks hold is kept in the cache.
    """

    drawn, from_a_list = set(), set()

    def look(path: Path) -> MaskFacts | SegmentList:
        mask = read_case_mask(path, None)
        if isinstance(mask, Drawing | ClassFile):
            drawn.add(path)
            if isinstance(mask, ClassFile) or mask.sheet.numbers:
                from_a_list.add(path)
        if not isinstance(mask, Mask):
            return tuple(dict.fromkeys((segment.name, segment.number) for segment in mask.segments))
        facts = MaskFacts.of(mask)
        if not may_be_maps:
            _require_drawn(facts)
        return facts

    def recall(path: Path) -> MaskFacts | SegmentList:
        return remembered(lambda: look(path), [path], may_be_maps, [MaskFacts])

    paths = [path for path in paths if not is_healthy_mask(path)]
    found = dict(successes(recall if remember else look, track(paths, "Reading masks"), problems))
    masks = [facts for facts in found.values() if isinstance(facts, MaskFacts)]
    problems += _drowned_in_noise(masks, may_be_maps)
    listed = {path: segments for path, segments in found.items() if isinstance(segments, tuple)}
    segments = {path: held for path, held in listed.items() if path not in drawn}
    segments |= numbered_alike({path: held for path, held in listed.items() if path in drawn}, from_a_list)
    return ValueSurvey(masks, segments, frozenset(drawn), frozenset(paths - found.keys()))


def decide_labels(survey: ValueSurvey, wanted: LabelSpecs, ignore: LabelSpecs, names: Mapping[int, str]) -> Labels:
    """The meaning of a data set's masks, from the values that they hold and from --label and --ignore-label."""
    if not survey.segments:
        return value_labels(survey, listed_specs(wanted), listed_specs(ignore), names)
    drawn = {path: segments for path, segments in survey.segments.items() if path in survey.drawn}
    drawn_names = {folded(name) for segments in set(drawn.values()) for name, _ in segments}
    if not listed_specs(wanted):
        require_names_of_classes(drawn)
    ignored = [*listed_specs(ignore), *sorted(drawn_names.intersection(IGNORED_NAMES))]
    if survey.masks and names and not survey.graded_example and survey.files_with_value.keys() <= names.keys():
        labels = segment_labels(survey.segments, listed_specs(wanted), ignored, mixed=False)
        return with_named_values(labels, names, survey.files_with_value, is_chosen=bool(listed_specs(wanted)))
    labels = segment_labels(survey.segments, listed_specs(wanted), ignored, mixed=bool(survey.masks))
    if len(drawn_names) == 1 and len(drawn) == len(survey.segments) and survey.masks and survey.is_two_valued:
        # Masks that were added to annotations of one class are of that class, be they 1 or 255.
        return survey.two_valued_labels("").model_copy(update={"classes": labels.classes})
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
