"""Decide what mask values mean, once for a data set, from the values that all its masks hold."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from speckseg.datasets.alignment import AnyMask, read_any_mask
from speckseg.datasets.labels import LabelClass, Labels
from speckseg.datasets.masks import COLOUR_FLAG, value_text, values_text
from speckseg.datasets.segment_labels import segment_labels
from speckseg.errors import InputError
from speckseg.io.segments import Segmentation
from speckseg.parallel import successes
from speckseg.progress import track

MAX_CLASSES = 128
_FULL_SCALES = {1, 255, 65535}

LabelSpecs = str | int | Iterable[str | int] | None


@dataclass
class ValueSurvey:
    """The values in a set of masks."""

    files_with_value: Counter[float] = field(default_factory=Counter)
    top_shade: float | None = None
    """The highest value of any mask that is graded or stained."""
    graded_example: Path | None = None
    many_valued_example: Path | None = None
    value_sets: set[tuple[float, ...]] = field(default_factory=set)
    masks: int = 0
    lit_surrounds: int = 0
    """The pictures that are 0 somewhere, but in none of their corners."""
    segments: dict[Path, list[tuple[str, int]]] = field(default_factory=dict)
    """The names and numbers in each mask of segments. Such masks count in no other field."""

    def add(self, mask: AnyMask) -> None:
        if isinstance(mask, Segmentation):
            self.segments[mask.path] = [(segment.name, segment.number) for segment in mask.segments]
            return
        self.masks += 1
        if mask.image.affine is None and mask.values:
            array, half = mask.image.array, mask.values[-1] / 2
            self.lit_surrounds += bool(array[[0, 0, -1, -1], [0, -1, 0, -1]].min() > half and array.min() < half)
        if mask.graded or mask.stained:
            self.top_shade = max([self.top_shade or 0, *mask.values])
        if mask.graded:
            self.graded_example = self.graded_example or mask.path
            return
        self.files_with_value.update(mask.values)
        self.value_sets.add(mask.values)
        near_top = all(240 <= value <= 255 for value in mask.values)
        if len(mask.values) > 1 and not (mask.stained or near_top):
            self.many_valued_example = self.many_valued_example or mask.path

    @property
    def is_two_valued(self) -> bool:
        """Whether each mask only parts a foreground from 0, be it as 1, as 255 or in shades."""
        if self.many_valued_example:
            return False
        values = set(self.files_with_value)
        return self.top_shade is not None or len(values) <= 1 or values <= _FULL_SCALES

    @property
    def may_number_lesions(self) -> bool:
        """Whether every mask counts from 1 up, each to its own end."""
        counts_up = all(values == tuple(range(1, len(values) + 1)) for values in self.value_sets)
        return counts_up and len(self.value_sets - {()}) >= 3

    def two_valued_labels(self, name: str) -> Labels:
        if self.top_shade is None:
            full_scale, usual = 1.0, (self.files_with_value.most_common(1) or [(1, 0)])[0][0]
        else:
            # A top that is neither near 255 nor mere noise is a colour turned grey, such as red's 76.
            is_8_bit = 1 < self.top_shade < 32 or 128 <= self.top_shade <= 255
            usual = full_scale = 255 if is_8_bit else max(1, self.top_shade)
        classes = (LabelClass(name=name, values=(round(usual),)),)
        return Labels(classes=classes, rule="two-valued", full_scale=full_scale)


def survey_masks(paths: Sequence[Path], problems: list[str]) -> ValueSurvey:
    survey = ValueSurvey()
    for _, mask in successes(read_any_mask, track(paths, "Reading masks"), problems):
        survey.add(mask)
    return survey


def decide_labels(survey: ValueSurvey, wanted: LabelSpecs, ignore: LabelSpecs, names: Mapping[int, str]) -> Labels:
    """The meaning of a data set's masks, from the values that they hold and from --label and --ignore-label."""
    if not survey.segments:
        return _value_labels(survey, wanted, ignore, names)
    labels = segment_labels(survey.segments, listed_specs(wanted), listed_specs(ignore), mixed=bool(survey.masks))
    numbers = {number for segments in survey.segments.values() for _, number in segments}
    if survey.graded_example or (strange := survey.files_with_value.keys() - numbers):
        held = "shades" if survey.graded_example else values_text(sorted(strange))
        raise InputError(f"Some masks name their segments, and others hold {held}, which is none. Save all in one way.")
    if len(labels.classes) > MAX_CLASSES:
        raise InputError(f"The masks hold over {MAX_CLASSES} segments. Choose some with --label.")
    return labels


def _value_labels(survey: ValueSurvey, wanted: LabelSpecs, ignore: LabelSpecs, names: Mapping[int, str]) -> Labels:
    classes = [_parse_class(spec, names) for spec in listed_specs(wanted)]
    ignored = {value for spec in listed_specs(ignore) for value in _parse_values(spec)}
    ignored |= {value for value, name in names.items() if name == "ignore"}
    present = {int(value) for value in survey.files_with_value}
    if survey.graded_example and survey.many_valued_example:
        raise InputError(
            f"{survey.graded_example} has soft edges or noise, while {survey.many_valued_example} holds several "
            "labels, so their values have no one meaning. Save every mask with sharp edges, as PNG or as a volume."
        )
    given = [value for entry in classes for value in entry.values]
    if survey.is_two_valued and not ignored & present:
        if not classes and 2 * survey.lit_surrounds > survey.masks:
            raise InputError(
                "Most masks are lit in every corner, as if the lesions were black on white. Invert them or, if the "
                "lit part is the target, name its value with --label."
            )
        only_name = classes[0].name if classes else names.get(min(present, default=1), "lesion")
        labels = survey.two_valued_labels(only_name)
        present |= set(labels.classes[0].values) if survey.top_shade else set()
        if not classes or (len(classes) == 1 and present & set(given)):
            return labels
    if survey.graded_example:
        raise InputError(
            f"{survey.graded_example} has soft edges or noise, so the masks hold one class and no single values to "
            "pick. Leave out --label and --ignore-label."
        )
    if not classes:
        values = sorted(present - ignored) or [1]
        if len(values) > MAX_CLASSES or (survey.may_number_lesions and not names and not ignored):
            raise InputError(
                f"The masks hold the values {values_text(values)}, which may number the lesions. If so, join them with "
                f"--label lesion={values[0]}-{values[-1]}. If they are classes, give each with a --label of its own."
            )
        classes = [LabelClass(name=names.get(value, value_text(value)), values=(value,)) for value in values]
    elif present and not present & set(given):
        raise InputError(f"--label asks for {values_text(given)}, but the masks hold {values_text(sorted(present))}.")
    if twice := [value for value, uses in Counter([*given, *ignored]).items() if uses > 1]:
        raise InputError(f"Classes may not overlap, but {values_text(twice)} is given twice. Give each value once.")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{len(classes)} classes are given, and the limit is {MAX_CLASSES}.")
    if len({entry.name for entry in classes}) < len(classes):
        raise InputError("Two classes have one name. Join them (--label core=1,4) or rename one.")
    return Labels(classes=tuple(classes), ignored=tuple(sorted(ignored)))


def listed_specs(specs: LabelSpecs) -> list[str]:
    return [str(spec) for spec in ([specs] if isinstance(specs, str | int) else specs or ())]


def _parse_class(spec: str, names: Mapping[int, str]) -> LabelClass:
    name, _, values_text = spec.rpartition("=")
    by_name = [value for value, known in names.items() if known.casefold() == values_text.casefold()]
    values = by_name or _parse_values(values_text)
    default_name = names.get(values[0], values_text) if len(values) == 1 else values_text
    return LabelClass(name=name.strip() or default_name, values=tuple(values))


def _parse_values(text: str) -> list[int]:
    values: list[int] = []
    for part in text.replace(" ", "").split(","):
        if re.fullmatch(r"#[0-9a-fA-F]{6}", part):
            is_grey = part[1:] == 3 * part[1:3]
            values.append(int(part[1:3], 16) if is_grey else COLOUR_FLAG + int(part[1:], 16))
        elif (span := re.fullmatch(r"([1-9]\d{0,4})(?:-(\d{1,5}))?", part)) and int(span[2] or span[1]) >= int(span[1]):
            values += range(int(span[1]), int(span[2] or span[1]) + 1)
        else:
            raise InputError(f"'{text}' is no label. Give values above 0, as in 1, core=1,4, all=1-20 or #ff0000.")
    return values
