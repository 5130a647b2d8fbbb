"""What plain mask values mean, with and without --label and --ignore-label."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from speckseg.core.errors import InputError, raise_problems
from speckseg.data.labels.mask_facts import ValueSurvey
from speckseg.data.labels.meaning import MAX_CLASSES, LabelClass, Labels
from speckseg.data.labels.odd_values import (
    background_values,
    require_dark_background,
    require_no_uncertain_mark,
    require_none_inverted,
    stray_values,
)
from speckseg.data.masks.colours import COLOUR_FLAG
from speckseg.data.masks.values import value_text, values_text


def value_labels(survey: ValueSurvey, wanted: Sequence[str], ignore: Sequence[str], names: Mapping[int, str]) -> Labels:
    """`names` are the class names that the data set itself gives."""
    classes = [parse_class(spec, names) for spec in wanted]
    ignored = {value for spec in ignore for value in _parse_values(spec)}
    ignored |= {value for value, name in names.items() if name == "ignore"}
    if classes:
        return _chosen_labels(survey, classes, ignored)
    return _found_labels(survey, ignored, names)


def parse_class(spec: str, names: Mapping[int, str]) -> LabelClass:
    name, _, text = spec.rpartition("=")
    by_name = [value for value, known in names.items() if known.casefold() == text.casefold()]
    values = by_name or _parse_values(text)
    default_name = names.get(values[0], text) if len(values) == 1 else text
    return LabelClass(name=name.strip() or default_name, values=tuple(values))


def require_no_numbered_lesions(survey: ValueSurvey, values: Sequence[int]) -> None:
    if len(values) > MAX_CLASSES or survey.may_number_lesions:
        raise InputError(
            f"The masks hold the values {values_text(values)}, which may number the lesions. If so, join them with "
            f"--label lesion={values[0]}-{values[-1]}. If they are classes, give each with a separate --label."
        )


def _chosen_labels(survey: ValueSurvey, classes: Sequence[LabelClass], ignored: set[int]) -> Labels:
    present = {int(value) for value in survey.files_with_value}
    given = [value for entry in classes for value in entry.values]
    if survey.is_two_valued and len(classes) == 1 and not ignored & present:
        labels = survey.two_valued_labels(classes[0].name)
        if survey.top_shade:
            present.update(labels.classes[0].values)
        if present & set(given):
            return labels
    _require_sharp(survey)
    if present and not present & set(given):
        raise InputError(f"--label asks for {values_text(given)}, but the masks hold {values_text(sorted(present))}.")
    if twice := [value for value, uses in Counter([*given, *ignored]).items() if uses > 1]:
        raise InputError(f"Classes may not overlap, but {values_text(twice)} is given twice. Give each value once.")
    return _labels_of(classes, ignored)


def _found_labels(survey: ValueSurvey, ignored: set[int], names: Mapping[int, str]) -> Labels:
    named_classes = {value for value, name in names.items() if name.casefold() != "background"}
    backgrounds = background_values(survey) - named_classes - ignored
    is_ignoring = bool(ignored & survey.files_with_value.keys())
    survey = survey.without(backgrounds | ignored)
    if not names:
        require_dark_background(survey)
        require_none_inverted(survey)
    doubtful: list[str] = []
    strays = stray_values(survey, named_classes, doubtful)
    survey = survey.without(strays)
    values = sorted(int(value) for value in survey.files_with_value) or [1]
    if survey.is_two_valued and not is_ignoring:
        name = names.get(values[0], "lesion")
        if not backgrounds:
            return survey.two_valued_labels(name, strays)
        _require_sharp(survey)
        return _labels_of([LabelClass(name=name, values=tuple(values))], strays)
    _require_sharp(survey)
    if len(values) > MAX_CLASSES or not (names or ignored):
        require_no_numbered_lesions(survey, values)
    raise_problems(doubtful)
    require_no_uncertain_mark(survey, names)
    classes = [LabelClass(name=names.get(value, value_text(value)), values=(value,)) for value in values]
    return _labels_of(classes, ignored | strays)


def _require_sharp(survey: ValueSurvey) -> None:
    if survey.graded_example and survey.many_valued_example:
        raise InputError(
            f"{survey.graded_example} has soft edges or noise, while {survey.many_valued_example} holds several "
            "labels, so their values have no one meaning. Save every mask with sharp edges, as PNG or as a volume."
        )
    if survey.graded_example:
        raise InputError(
            f"{survey.graded_example} has soft edges or noise, so it holds one class on a background of 0, and no "
            "single values to pick. Leave out --label and --ignore-label, or save every mask with sharp edges."
        )


def _labels_of(classes: Sequence[LabelClass], ignored: set[int]) -> Labels:
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{len(classes)} classes are given, and the limit is {MAX_CLASSES}.")
    if len({entry.name for entry in classes}) < len(classes):
        raise InputError("Two classes have one name. Join them (--label core=1,4) or rename one.")
    return Labels(classes=tuple(classes), ignored=tuple(sorted(ignored)))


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
