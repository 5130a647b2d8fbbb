"""The one scorer. A protocol says which metrics it gives, and of what: whole cases or slices."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field

import numpy as np

from speckseg.core.arrays import Array, axes_with_first
from speckseg.core.grid import Grid
from speckseg.core.lesion_tables import size_unit_of
from speckseg.core.sorted_indices import is_among
from speckseg.evaluation.distances import surface_scores
from speckseg.evaluation.lesion_distances import lesion_hd95
from speckseg.evaluation.lesion_scores import Matcher, lesion_metrics, lesion_rows
from speckseg.evaluation.matching import ANY_OVERLAP, Detection, Matching
from speckseg.evaluation.polyp_metrics import polyp_scores
from speckseg.evaluation.records import CaseScore, LesionScore, Masks, Rules, Subject
from speckseg.evaluation.sweeps import as_probability, pixel_tally
from speckseg.evaluation.totals import Burden, CaseTotals

_BRATS_WORST_MM = 374.0
_BRATS_METRICS = ("dice", "hd95", "lesion_dice", "lesion_hd95", "lesion_recall", "false_positives_per_case")
_LESION_METRICS = ("lesion_dice", "lesion_recall", "lesion_precision", "lesion_f1", "false_positives_per_case")


@dataclass(frozen=True, eq=False)
class Measures:
    metrics: dict[str, float]
    tallies: dict[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class Protocol:
    metrics: tuple[str, ...]
    """The first is the one that size curves show."""
    measure: Callable[[Masks, Matching, Rules], Measures]
    detection: Detection = ANY_OVERLAP
    by_slice: bool = False
    resizes: bool = False
    """Whether a 2D prediction of another size is resized to the truth's."""
    ignored_label: int | None = None
    """Unless --ignore-label names another."""
    uses_probabilities: bool = False
    """Whether a study writes probability maps for it."""


def score_class(subject: Subject, masks: Masks, rules: Rules) -> tuple[list[CaseScore], list[LesionScore], CaseTotals]:
    protocol = PROTOCOLS[rules.protocol]
    matcher = Matcher(masks, rules, protocol.detection)
    swept = {}
    # The sweep comes first, so that its components and the prediction's are never in memory together.
    if masks.probability is not None and not protocol.by_slice:
        swept = {"aupr": pixel_tally(masks), "froc": matcher.froc_tally(masks.probability)}
    matching = matcher.match(masks.predicted_indices)
    rows = []
    is_sliced = protocol.by_slice and masks.grid.dims == 3 and masks.truth_indices.size > 0
    parts = _slices(masks) if is_sliced else [(None, masks)]
    for number, part in parts:
        measured = protocol.measure(part, matching, rules)
        metrics = {name: measured.metrics[name] for name in protocol.metrics if name in measured.metrics}
        size_ratio = len(part.truth_indices) / part.truth.size
        rows.append(CaseScore(subject, size_ratio, metrics, swept | measured.tallies, number))
    predicted = Burden.of(matching.predicted, masks.grid, rules.min_size)
    peak = None if masks.probability is None else float(as_probability(masks.probability.max()))
    totals = CaseTotals(subject, predicted, matcher.true_burden, size_unit_of(masks.grid), peak_probability=peak)
    return rows, lesion_rows(subject, matching, masks), totals


def _slices(masks: Masks) -> Iterator[tuple[int | None, Masks]]:
    """The slices that hold the target, as they were acquired: across the thickest axis, and axial if none is."""
    grid = masks.grid
    axis = int(np.argmax(grid.spacing)) if max(grid.spacing) > 1.5 * min(grid.spacing) else 0
    order = axes_with_first(axis)
    predicted = masks.predicted.transpose(order)
    truth = masks.truth.transpose(order)
    slice_grid = Grid((1, truth.shape[1], truth.shape[2]), grid.affine[:, [*order, 3]], grid.in_mm)
    for number in np.flatnonzero(truth.any(axis=(1, 2))).tolist():
        probability = None if masks.probability is None else masks.probability.transpose(order)[number][None]
        yield number, Masks(predicted[number][None], truth[number][None], slice_grid, probability)


def _levels(masks: Masks) -> Array:
    if masks.probability is None:
        return masks.predicted * np.uint8(255)
    if masks.probability.dtype == np.uint8:
        return masks.probability
    return np.rint(masks.probability * 255).astype(np.uint8)


def voxel_metrics(masks: Masks, rules: Rules) -> dict[str, float]:
    predicted, truth = masks.predicted_indices, masks.truth_indices
    if not len(truth):
        return {}
    overlap = int(is_among(truth, predicted).sum())
    sizes = len(predicted) + len(truth)
    tolerance = rules.nsd_tolerance
    if tolerance is None:
        tolerance = 1.0 if masks.grid.in_mm else 2.0
    return asdict(surface_scores(predicted, truth, masks.grid, tolerance)) | {
        "dice": 2 * overlap / sizes,
        "iou": overlap / (sizes - overlap),
        "volume_error": abs(len(predicted) - len(truth)) / len(truth),
        "volumetric_similarity": 1 - abs(len(predicted) - len(truth)) / sizes,
    }


def _default(masks: Masks, matching: Matching, rules: Rules) -> Measures:
    return Measures(voxel_metrics(masks, rules) | lesion_metrics(matching))


def _pranet(masks: Masks, matching: Matching, rules: Rules) -> Measures:
    if not masks.truth_indices.size:
        return Measures({})
    scores = asdict(polyp_scores(_levels(masks)[0], masks.truth[0]))
    e_curve = scores.pop("e_curve")
    return Measures(scores, {"max_e": np.append(e_curve, 1)})


def _cfanet(masks: Masks, matching: Matching, rules: Rules) -> Measures:
    return Measures(voxel_metrics(masks, rules))


def _adam(masks: Masks, matching: Matching, rules: Rules) -> Measures:
    scores = _default(masks, matching, rules).metrics
    if matching.predicted.count:  # A false alarm in a healthy case scores 0.
        return Measures({"dice": 0.0, "volumetric_similarity": 0.0} | scores)
    scores.pop("hd95", None)
    return Measures(scores)


def _brats(masks: Masks, matching: Matching, rules: Rules) -> Measures:
    scores = _default(masks, matching, rules).metrics
    if not (matching.truth.count and matching.predicted.count):
        both_empty = matching.truth.count == matching.predicted.count
        scores |= {"dice": float(both_empty), "hd95": 0.0 if both_empty else _BRATS_WORST_MM}
    mistakes = int(matching.false_alarms.sum() + (matching.counted & ~matching.found).sum())
    distances = list(lesion_hd95(matching, masks.grid).values())
    distances += [_BRATS_WORST_MM] * mistakes
    scores.setdefault("lesion_dice", 0.0 if distances else 1.0)
    return Measures(scores | {"lesion_hd95": float(np.mean(distances or [0]))})


PROTOCOLS = {
    "default": Protocol(
        ("dice", "iou", "hd", "hd95", "nsd", "volume_error", *_LESION_METRICS), _default, uses_probabilities=True
    ),
    "pranet": Protocol(
        ("mdice", "miou", "weighted_f", "s_measure", "max_e", "mae"),
        _pranet,
        by_slice=True,
        resizes=True,
        uses_probabilities=True,
    ),
    "cfanet": Protocol(("dice", "hd"), _cfanet, by_slice=True),
    "brats": Protocol(_BRATS_METRICS, _brats, Detection(dilations=3, dropped_up_to_mm3=50)),
    "brats-meningioma": Protocol(_BRATS_METRICS, _brats, Detection(dilations=1, dropped_up_to_mm3=50)),
    "brats-metastases": Protocol(_BRATS_METRICS, _brats, Detection(dilations=1, dropped_up_to_mm3=2)),
    "adam": Protocol(
        ("dice", "hd95", "volumetric_similarity", "lesion_recall", "false_positives_per_case"),
        _adam,
        Detection(by_centre=True),
        ignored_label=2,  # Treated aneurysms.
    ),
}
