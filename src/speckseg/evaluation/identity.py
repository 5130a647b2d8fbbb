"""Which structure a mask of one value stands for, when the other side holds several.

A prediction of ones may be a tumour model's tumour, or a liver model's liver with the tumour missed. The values cannot
tell, so the outlines are compared.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.chunks import chunks
from speckseg.core.errors import InputError
from speckseg.core.parallel import successes
from speckseg.data.labels.mask_facts import ValueSurvey
from speckseg.data.labels.meaning import IGNORED, MAX_CLASSES, LabelClass, Labels
from speckseg.data.labels.odd_values import background_values
from speckseg.data.masks.values import value_text
from speckseg.data.names import folded
from speckseg.evaluation.pair_labels import Sides
from speckseg.evaluation.pairs import Pair, PairLabels, read_class_maps

_SAMPLED_PAIRS = 12
_MIN_RIVAL_DICE = 0.25
_GOOD_DICE = 0.5
_NEAR_EXACT_DICE = 0.9
_TIE_DICE = 0.05
_CLEAR_LEAD_DICE = 0.25


@dataclass(frozen=True)
class _Likeness:
    """The pooled Dice of the masks of one value with the class, and with the structure that they resemble most."""

    class_dice: float
    rival_dice: float
    rival_name: str

    @property
    def is_class(self) -> bool:
        return self.rival_dice < _MIN_RIVAL_DICE or self.rival_dice <= self.class_dice + _TIE_DICE

    @property
    def is_rival(self) -> bool:
        leads_clearly = self.rival_dice >= max(_GOOD_DICE, self.class_dice + _CLEAR_LEAD_DICE)
        return not self.is_class and (leads_clearly or self.rival_dice >= _NEAR_EXACT_DICE)

    def __str__(self) -> str:
        return f"Dice {self.rival_dice:.2f} against {self.class_dice:.2f}"


def confirm_pair_labels(sides: Sides, labels: PairLabels, pairs: Sequence[Pair], notes: list[str]) -> PairLabels:
    """The labels, corrected if the predictions' one value turns out to be another structure than the class."""
    if not sides.truth.segments and (sides.truth.is_two_valued or labels.truth.rule != "values"):
        _require_truth_is_its_value(sides, labels, pairs)
        return labels
    if len(labels.truth.classes) > 1 or labels.prediction.rule == "shades":
        return labels
    entry = labels.truth.classes[0]
    held = set(sides.predicted.without(labels.prediction.ignored).files_with_value)
    if sides.predicted.segments:
        is_guess = {folded(entry.name), *entry.segments}.isdisjoint(labels.prediction.classes[0].segments)
    else:
        is_guess = labels.prediction.rule == "two-valued" and bool(entry.segments or not held <= set(entry.values))
    structures = _structures(sides.truth, labels.truth)
    if not is_guess or len(structures.classes) == 1:
        return labels
    by_value = replace(labels, prediction=Labels(classes=(entry,)))
    if sides.model and len(sides.model.classes) > 1 and not entry.segments:
        return by_value
    likeness = _likeness(_overlaps(sides, pairs, replace(labels, truth=structures)), structures)
    segment_numbers = {number for segments in sides.truth.segments.values() for _, number in segments}
    true_values = sides.truth.files_with_value.keys() | segment_numbers
    follows_truth = bool(held) and held <= true_values - set(entry.values)
    if likeness.is_class or not (follows_truth or likeness.is_rival):
        if follows_truth:
            notes.append(
                f"The predictions hold only {value_text(min(held))}, which is not '{entry.name}' in the truth. They "
                f"are read as '{entry.name}', since they resemble nothing else in it more."
            )
        return labels
    if follows_truth and likeness.is_rival:
        notes.append(
            f"The predictions hold only {value_text(min(held))} and outline the truth's {likeness.rival_name} "
            f"({likeness} for '{entry.name}'), so they count as having found no '{entry.name}'."
        )
        return by_value
    raise InputError(
        f"The predictions, such as {pairs[0].prediction}, hold one structure, which is more like the truth's "
        f"{likeness.rival_name} than like '{entry.name}' ({likeness}). Choose what they outline with --label or, if it "
        f"is '{entry.name}', save them under that class's value or segment name."
    )


def _require_truth_is_its_value(sides: Sides, labels: PairLabels, pairs: Sequence[Pair]) -> None:
    """A truth of ones beside predictions of several values may number the lesion otherwise than they do."""
    if labels.prediction.rule != "values" or sides.predicted.segments or not sides.truth.files_with_value:
        return
    true_value = sides.truth.files_with_value.most_common(1)[0][0]
    entry = next((entry for entry in labels.prediction.classes if true_value in entry.values), None)
    if entry is None:
        return
    structures = _structures(sides.predicted, Labels(classes=(entry,), ignored=labels.prediction.ignored))
    if len(structures.classes) == 1:
        return
    one_class = sides.truth.two_valued_labels(entry.name)
    likeness = _likeness(_overlaps(sides, pairs, PairLabels(one_class, structures)).T, structures, with_unions=False)
    if likeness.is_rival:
        raise InputError(
            f"The true masks hold only {value_text(true_value)}, but are more like the predictions' "
            f"{likeness.rival_name} than like their {value_text(true_value)} ({likeness}). Save both with the same "
            "values, or keep only that value in the predictions."
        )


def _structures(survey: ValueSurvey, labels: Labels) -> Labels:
    """The one class of `labels` first, then each other thing in the masks as a separate class."""
    entry = labels.classes[0]
    if entry.segments:
        names = {folded(name): name for held in survey.segments.values() for name, _ in held}
        others = [
            LabelClass(name=f"'{name}'", values=(0,), segments=(key,))
            for key, name in names.items()
            if key not in (*entry.segments, *labels.ignored_segments)
        ]
    else:
        values = survey.files_with_value.keys() - {*entry.values, *labels.ignored, *background_values(survey)}
        others = [LabelClass(name=f"value {value_text(value)}", values=(int(value),)) for value in sorted(values)]
    return labels.model_copy(update={"classes": (entry, *others)[:MAX_CLASSES], "rule": "values", "may_overlap": True})


def _overlaps(sides: Sides, pairs: Sequence[Pair], labels: PairLabels) -> Array:
    """The voxels of some non-empty predictions' cases, by predicted class and true class."""
    empty = {mask.path for mask in sides.predicted.masks if not mask.values}
    marked = [pair for pair in pairs if pair.prediction not in empty]
    sample = marked[:: max(1, len(marked) // _SAMPLED_PAIRS)]
    size = IGNORED + 1

    def count(pair: Pair) -> Array:
        maps = read_class_maps(pair, labels, resize=True)
        counts = np.zeros(size * size, int)
        for predicted, true in zip(chunks(maps.predicted.ravel()), chunks(maps.truth.ravel()), strict=True):
            either = np.flatnonzero(predicted | true)
            cells = predicted[either].astype(int) * size + true[either]
            counts += np.bincount(cells, minlength=len(counts))
        return counts

    # A pair that cannot be read is named when it is scored.
    total = sum((counts for _, counts in successes(count, sample, [])), np.zeros(size * size, int))
    return np.asarray(total.reshape(size, size)[:IGNORED, :IGNORED])


def _likeness(overlaps: Array, structures: Labels, with_unions: bool = True) -> _Likeness:
    """`overlaps` has the side of one value in its rows, and `structures` in its columns."""

    def dice(numbers: list[int]) -> float:
        return float(2 * overlaps[1, numbers].sum() / max(1, overlaps[1].sum() + overlaps[:, numbers].sum()))

    others = dict(enumerate(structures.classes[1:], 2))
    rivals = [(dice([number]), entry.name) for number, entry in others.items()]
    if with_unions:  # An organ's outline takes in the lesions that were missed in it.
        rivals += [(dice([1, number]), entry.name) for number, entry in others.items()]
        rivals += [(dice([1, *others]), "whole foreground")]
    return _Likeness(dice([1]), *max(rivals, key=lambda rival: rival[0]))
