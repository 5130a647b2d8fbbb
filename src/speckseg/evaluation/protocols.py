"""The one scorer. A protocol says which metrics it gives, and of what: whole cases or slices."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass

import numpy as np

from speckseg.evaluation.distances import is_among, surface_scores
from speckseg.evaluation.lesion_scores import Matcher, lesion_metrics, lesion_rows
from speckseg.evaluation.matching import Matching
from speckseg.evaluation.polyp_metrics import polyp_scores
from speckseg.evaluation.records import CaseScore, LesionScore, Masks, Rules, Subject
from speckseg.evaluation.sweeps import pixel_tally
from speckseg.image import Array, Grid, axes_with_first

_BRATS_WORST_MM = 374.0
_LESION_METRICS = ("lesion_dice", "lesion_recall", "lesion_precision", "lesion_f1", "false_positives_per_case")


@dataclass(frozen=True)
class Protocol:
    metrics: tuple[str, ...]
    """The first is the one that size curves show."""
    measure: Callable[[Masks, Matching, Rules], dict[str, float]]
    by_slice: bool = False


def score_class(subject: Subject, masks: Masks, rules: Rules) -> tuple[list[CaseScore], list[LesionScore]]:
    protocol, matcher = PROTOCOLS[rules.protocol], Matcher(masks, rules)
    matching = matcher.match(masks.predicted_indices)
    rows = []
    for number, part in _slices(masks) if protocol.by_slice and masks.truth_indices.size else [(None, masks)]:
        measured, tallies = protocol.measure(part, matching, rules), {}
        if rules.protocol == "pranet" and part.truth_indices.size:
            polyp = asdict(polyp_scores(_levels(part)[0], part.truth[0]))
            tallies["max_e"] = np.append(polyp.pop("e_curve"), 1)
            measured |= polyp
        elif masks.probability is not None and not protocol.by_slice:
            tallies = {"aupr": pixel_tally(masks), "froc": matcher.froc_tally(masks.probability)}
        metrics = {name: measured[name] for name in protocol.metrics if name in measured}
        rows.append(CaseScore(subject, len(part.truth_indices) / part.truth.size, metrics, tallies, number))
    return rows, lesion_rows(subject, matching, masks)


def _slices(masks: Masks) -> Iterator[tuple[int | None, Masks]]:
    """The slices that hold the target, as they were acquired: across the thickest axis, and axial if none is."""
    grid = masks.grid
    if grid.dims == 2:
        yield None, masks
        return
    axis = int(np.argmax(grid.spacing)) if max(grid.spacing) > 1.5 * min(grid.spacing) else 0
    order = axes_with_first(axis)
    flat = Grid((1, grid.shape[order[1]], grid.shape[order[2]]), grid.affine[:, [*order, 3]], grid.in_mm)
    predicted, truth = masks.predicted.transpose(order), masks.truth.transpose(order)
    for number in np.flatnonzero(truth.any(axis=(1, 2))).tolist():
        probability = None if masks.probability is None else masks.probability.transpose(order)[number][None]
        yield number, Masks(predicted[number][None], truth[number][None], flat, probability)


def _levels(masks: Masks) -> Array:
    if masks.probability is None:
        return masks.predicted * np.uint8(255)
    return (
        masks.probability if masks.probability.dtype == np.uint8 else np.rint(masks.probability * 255).astype(np.uint8)
    )


def _voxel_metrics(masks: Masks, rules: Rules) -> dict[str, float]:
    predicted, truth = masks.predicted_indices, masks.truth_indices
    if not len(truth):
        return {}
    overlap, sizes = int(is_among(truth, predicted).sum()), len(predicted) + len(truth)
    tolerance = rules.nsd_tolerance if rules.nsd_tolerance is not None else 1.0 if masks.grid.in_mm else 2.0
    return asdict(surface_scores(predicted, truth, masks.grid, tolerance)) | {
        "dice": 2 * overlap / sizes,
        "iou": overlap / (sizes - overlap),
        "volume_error": abs(len(predicted) - len(truth)) / len(truth),
        "volumetric_similarity": 1 - abs(len(predicted) - len(truth)) / sizes,
    }


def _default(masks: Masks, matching: Matching, rules: Rules) -> dict[str, float]:
    return _voxel_metrics(masks, rules) | lesion_metrics(matching)


def _adam(masks: Masks, matching: Matching, rules: Rules) -> dict[str, float]:
    false_alarm_in_health = {"dice": 0.0, "volumetric_similarity": 0.0} if matching.predicted.count else {}
    return false_alarm_in_health | _default(masks, matching, rules)


def _brats(masks: Masks, matching: Matching, rules: Rules) -> dict[str, float]:
    scores = _default(masks, matching, rules)
    if not (matching.truth.count and matching.predicted.count):
        both_empty = matching.truth.count == matching.predicted.count
        scores |= {"dice": float(both_empty), "hd95": 0.0 if both_empty else _BRATS_WORST_MM}
    lesions, components = (side.split(side.flat_indices) for side in (matching.truth, matching.predicted))
    claims: dict[int, list[Array]] = {}
    for lesion, component in matching.links.tolist():
        claims.setdefault(lesion, []).append(components[component])
    distances = [_BRATS_WORST_MM] * int(matching.false_alarms.sum()) + [
        surface_scores(np.sort(np.concatenate(claims[lesion])), lesions[lesion], masks.grid, 0).hd95
        if lesion in claims
        else _BRATS_WORST_MM
        for lesion in np.flatnonzero(matching.counted).tolist()
    ]
    scores.setdefault("lesion_dice", 0.0 if distances else 1.0)
    return scores | {"lesion_hd95": float(np.mean(distances or [0]))}


PROTOCOLS = {
    "default": Protocol(("dice", "iou", "hd", "hd95", "nsd", "volume_error", *_LESION_METRICS), _default),
    "pranet": Protocol(("mdice", "miou", "weighted_f", "s_measure", "max_e", "mae"), lambda *_: {}, by_slice=True),
    "cfanet": Protocol(("dice", "hd"), lambda masks, _, rules: _voxel_metrics(masks, rules), by_slice=True),
    "brats": Protocol(
        ("dice", "hd95", "lesion_dice", "lesion_hd95", "lesion_recall", "false_positives_per_case"), _brats
    ),
    "adam": Protocol(("dice", "hd95", "volumetric_similarity", "lesion_recall", "false_positives_per_case"), _adam),
}
