"""Decide what the values of the truth and of the predictions mean."""

from collections.abc import Mapping
from dataclasses import dataclass

from speckseg.core.errors import InputError
from speckseg.data.labels.mask_facts import ValueSurvey
from speckseg.data.labels.meaning import LabelClass, Labels
from speckseg.data.labels.odd_values import background_values, require_dark_background, stray_values
from speckseg.data.labels.segment_labels import (
    predicted_segment_labels,
    require_no_other_name,
    stands_for,
)
from speckseg.data.labels.survey import LabelSpecs, decide_labels, listed_specs
from speckseg.data.labels.value_labels import parse_class, require_no_numbered_lesions
from speckseg.data.masks.colours import COLOUR_FLAG
from speckseg.data.masks.shades import NEAR_WHITE
from speckseg.data.masks.values import value_text, values_text
from speckseg.evaluation.pairs import PairLabels
from speckseg.io.files import is_lossy

_MIN_INVERTED_BORDER_SHARE = 0.98
"""A poor model may mark most of an image, but an inverted mask leaves hardly any of its border dark."""


@dataclass(frozen=True, eq=False)
class Sides:
    """All that is known of the truth and the predictions before any pair is compared."""

    truth: ValueSurvey
    predicted: ValueSurvey
    class_names: Mapping[int, str]
    model: Labels | None
    """The labels of the model that made the predictions, if speckseg did."""


def decide_pair_labels(sides: Sides, label: LabelSpecs, ignore: LabelSpecs) -> PairLabels:
    """A model is scored on the classes that it learnt, unless others are named."""
    specs = listed_specs(label)
    truth = _true_labels(sides, specs, ignore)
    if sides.predicted.segments:
        return PairLabels(truth, _segment_labels(sides, truth))
    if sides.model and (numbering := _model_numbering(sides.model, truth)):
        return PairLabels(truth, numbering)
    no_class = set() if sides.model else _values_of_no_class(sides, truth)
    predicted = sides.predicted.without(no_class)
    if not specs and not sides.model:
        require_dark_background(predicted, _MIN_INVERTED_BORDER_SHARE)
    if len(truth.classes) == 1 and (predicted.is_two_valued or predicted.graded_example):
        return PairLabels(truth, _one_class_labels(predicted, truth, no_class))
    if predicted.graded_example:
        raise InputError(
            f"{predicted.graded_example}: it holds shades, which stand for one class. Pick it with --label."
        )
    if not specs and not predicted.is_two_valued and (not sides.model or _scores_found_classes(sides)):
        truth = _with_predicted_classes(sides, truth, predicted)
    return PairLabels(truth, _value_labels(sides, truth, predicted, specs))


def numbering_notes(sides: Sides, labels: PairLabels) -> list[str]:
    """Where the two sides may number their classes differently."""
    notes = []
    true_values = sorted(sides.truth.files_with_value)
    model = sides.model
    is_binary = labels.truth.rule != "values" and bool(true_values)
    if model and model.rule == "values" and is_binary and _class_values(model).isdisjoint(true_values):
        notes.append(
            f"The true masks hold only {values_text(true_values)}, which is read as the lesion, though the model "
            f"learnt {values_text(sorted(_class_values(model)))}. Check that they outline the same thing."
        )
    predicted = sides.predicted.files_with_value.keys()
    absent = [f"'{entry.name}'" for entry in labels.prediction.classes if predicted.isdisjoint(entry.values)]
    if predicted and absent and len(labels.truth.classes) > 1 and not model:
        notes.append(
            f"No prediction holds {', '.join(absent)}. If they outline one class under another value, choose that "
            "class with --label."
        )
    return notes


def _true_labels(sides: Sides, specs: list[str], ignore: LabelSpecs) -> Labels:
    model, truth = sides.model, sides.truth
    if model and not specs:
        if truth.segments and any(entry.segments for entry in model.classes) and not ignore:
            require_no_other_name(truth.segments, model)
            return model
        if not _scores_found_classes(sides):
            return decide_labels(truth, model.as_specs(), ignore or model.ignored, sides.class_names)
        return _with_model_name(decide_labels(truth, specs, ignore, sides.class_names), model, sides.class_names)
    return decide_labels(truth, specs, ignore, sides.class_names)


def _with_model_name(truth: Labels, model: Labels, class_names: Mapping[int, str]) -> Labels:
    """A model's one class lends its name to the truth's one class, unless the data set names that itself."""
    if len(truth.classes) > 1 or len(model.classes) > 1:
        return truth
    found, learnt = truth.classes[0], model.classes[0]
    default_names = ("lesion", ",".join(map(value_text, learnt.values)))
    if found.segments or found.name in class_names.values() or learnt.name in default_names:
        return truth
    return truth.model_copy(update={"classes": (found.model_copy(update={"name": learnt.name}),)})


def _scores_found_classes(sides: Sides) -> bool:
    """Whether the truth's classes are those found in its masks, because the model's values do not occur in them."""
    if not sides.model or sides.model.rule != "values" or sides.truth.is_two_valued:
        return True
    return _class_values(sides.model).isdisjoint(sides.truth.files_with_value)


def _segment_labels(sides: Sides, truth: Labels) -> Labels:
    segments = sides.predicted.segments
    if sides.predicted.masks:
        raise InputError(f"{next(iter(segments))}: it holds segments, and other predictions values. Use one kind.")
    true_names = {name for held in sides.truth.segments.values() for name, _ in held}
    true_names |= {name for value, name in sides.class_names.items() if value not in _class_values(truth)}
    return predicted_segment_labels(truth, segments, sides.model, true_names)


def _model_numbering(model: Labels, truth: Labels) -> Labels | None:
    """The true segments under the numbers that the model gave them, if it knows them all."""
    if not any(entry.segments for entry in truth.classes):
        return None
    classes = []
    for entry in truth.classes:
        written = tuple(learnt.values[0] for learnt in model.classes if stands_for(learnt, entry))
        if not written:
            return None
        classes.append(LabelClass(name=entry.name, values=written))
    return Labels(classes=tuple(classes))


def _values_of_no_class(sides: Sides, truth: Labels) -> set[int]:
    """The predictions' backgrounds other than 0, and their stray values."""
    predicted = sides.predicted
    true_backgrounds = background_values(sides.truth) - _class_values(truth)
    backgrounds = background_values(predicted)
    taken = backgrounds & _class_values(truth)
    if taken and len(truth.classes) > 1 and not sides.truth.targets_reach_border:
        raise InputError(
            f"The predictions hold no 0, and have {values_text(sorted(taken))} as their background, which is a class "
            "of the truth. Save them with the truth's values."
        )
    # Where a true class may fill the image, a predicted one may too.
    if sides.truth.targets_reach_border and sides.truth.many_valued_example:
        backgrounds -= _class_values(truth)
    # Empty predictions show nothing but their background.
    never_alone = {value for mask in predicted.masks if mask.has_zero or len(mask.values) > 1 for value in mask.values}
    for value in predicted.files_with_value.keys() - never_alone - _class_values(truth):
        if value in true_backgrounds or value >= COLOUR_FLAG:
            backgrounds.add(int(value))
    return backgrounds | stray_values(predicted.without(backgrounds), _class_values(truth), [])


def _one_class_labels(predicted: ValueSurvey, truth: Labels, no_class: set[int]) -> Labels:
    top = predicted.top_shade or 0
    is_dim_drawing = top < NEAR_WHITE and all(is_lossy(mask.path) for mask in predicted.masks)
    if not predicted.graded_example or is_dim_drawing:
        return predicted.two_valued_labels(truth.classes[0].name, no_class)
    marked = [mask for mask in predicted.masks if mask.values]
    binary = [mask for mask in marked if mask.values == (1,)]
    if top >= NEAR_WHITE and 2 * len(binary) >= len(marked) > 2:
        raise InputError(
            f"{predicted.graded_example}: it holds shades up to {top:g}, while {binary[0].path} and others hold only 0 "
            "and 1. Save all predictions on one scale."
        )
    # The range is the file type's, and not the data's: a faint map must stay faint.
    full_scale = next((scale for scale in (1, 255) if top <= scale), 65535)
    return Labels(classes=truth.classes, rule="shades", full_scale=full_scale)


def _with_predicted_classes(sides: Sides, truth: Labels, predicted: ValueSurvey) -> Labels:
    """A class that only the predictions hold still has false alarms to count."""
    held = {int(value) for value in predicted.files_with_value}
    in_truth = {int(value) for value in sides.truth.files_with_value} & _class_values(truth)
    extra = held - in_truth - set(truth.ignored)
    if sides.truth.segments or sides.truth.top_shade is not None or not extra or (in_truth and not held & in_truth):
        return truth
    if len(truth.classes) == 1 and not sides.model and not sides.class_names:
        require_no_numbered_lesions(predicted, sorted(held))
    if truth.rule != "values" and len(sides.truth.without(truth.ignored).files_with_value) > 1:
        return truth  # Its one class has several values, which must stay together.
    classes = (
        LabelClass(name=sides.class_names.get(value, value_text(value)), values=(value,))
        for value in sorted(in_truth | extra)
    )
    return Labels(classes=tuple(classes), ignored=truth.ignored)


def _value_labels(sides: Sides, truth: Labels, predicted: ValueSurvey, specs: list[str]) -> Labels:
    labels = Labels(classes=truth.classes, ignored=truth.ignored)
    if specs and truth.rule != "values":  # A two-valued truth has kept only one of the values that were given.
        labels = Labels(classes=tuple(parse_class(spec, sides.class_names) for spec in specs))
    known = _class_values(labels) | sides.truth.files_with_value.keys()
    if predicted.files_with_value and known.isdisjoint(predicted.files_with_value):
        held = values_text(sorted(predicted.files_with_value))
        raise InputError(f"The predictions hold {held}, none of which is a class. {truth.describe()}")
    return labels


def _class_values(labels: Labels) -> set[int]:
    return {value for entry in labels.classes for value in entry.values}
