"""Two readers' outlines of one case. Neither is the reference, so every figure is the same with the two swapped."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.grid import Grid
from speckseg.core.lesion_tables import least_counted_size, size_unit_of
from speckseg.data.labels.alignment import common_grid
from speckseg.data.labels.case_classes import joined_classes, read_masks
from speckseg.data.labels.meaning import IGNORED, Labels
from speckseg.data.masks.values import Mask
from speckseg.detection.matching import overlap_links
from speckseg.evaluation.lesion_scores import lesion_rows, lesions_among
from speckseg.evaluation.matching import Matching
from speckseg.evaluation.protocols import voxel_metrics
from speckseg.evaluation.records import LesionScore, Masks, Rules, Subject
from speckseg.evaluation.totals import Burden, CaseTotals
from speckseg.io.files import read_calibrated_grid, read_image

type Both[Item] = tuple[Item, Item]

OUTLINE_METRICS = ("dice", "iou", "hd", "hd95", "nsd", "volumetric_similarity")


@dataclass(frozen=True)
class ReaderPair:
    case: str
    group: str
    masks: Both[Sequence[Path]]
    """Each reader's files, which are joined."""
    image: Path | None
    in_pixels: bool = False


@dataclass(frozen=True, eq=False)
class Readings:
    """One class of one case."""

    totals: CaseTotals
    metrics: dict[str, float]
    """Empty if neither reader marked anything, and without distances if only one did."""
    lesions: Both[list[LesionScore]]
    """Each reader's. One is 'found' if the other reader's outline touches it."""
    unit: str


def compare_readings(pair: ReaderPair, labels: Both[Labels], rules: Rules) -> list[Readings]:
    first, second, grid = _class_maps(pair, labels)
    if any(each.ignored or each.ignored_segments for each in labels):
        is_ignored = (first == IGNORED) | (second == IGNORED)
        first, second = (np.where(is_ignored, 0, classes) for classes in (first, second))
    return [
        _readings(Subject(pair.case, pair.group, entry.name), Masks(first == number, second == number, grid), rules)
        for number, entry in enumerate(labels[0].classes, 1)
    ]


def _class_maps(pair: ReaderPair, labels: Both[Labels]) -> tuple[Array, Array, Grid]:
    first, second = (read_masks(paths, pair.image) for paths in pair.masks)
    known = read_calibrated_grid(pair.image) if pair.image else None
    # The readers' order must not choose between two headers, which may differ by their rounding.
    masks = sorted([*first, *second], key=lambda mask: (not isinstance(mask, Mask), mask.path.resolve()))
    grid = common_grid(masks, lambda: read_image(pair.image) if pair.image else None, known)
    if pair.in_pixels:
        grid = grid.uncalibrated()
    return (
        joined_classes(grid, second[0].path, first, labels[0]),
        joined_classes(grid, first[0].path, second, labels[1]),
        grid,
    )


def _readings(subject: Subject, masks: Masks, rules: Rules) -> Readings:
    """The first reader stands in the prediction's place of `masks`."""
    grid = masks.grid
    first = lesions_among(masks.predicted_indices, grid, rules)
    second = lesions_among(masks.truth_indices, grid, rules)
    links = overlap_links(first, second)
    lesions = []
    for own, other, own_links in ((first, second, links), (second, first, links[:, ::-1])):
        counted = own.voxels * grid.voxel_size >= least_counted_size(rules.min_size)
        matching = Matching(own_links, counted, np.zeros(other.count, bool), own, other)
        lesions.append(lesion_rows(subject, matching, masks))
    metrics = {}
    if first.count and second.count:
        measured = voxel_metrics(masks, rules)
        metrics = {name: measured[name] for name in OUTLINE_METRICS}
    elif first.count or second.count:
        metrics = {name: 0.0 for name in OUTLINE_METRICS if name not in ("hd", "hd95")}
    first_burden, second_burden = (Burden.of(each, grid, rules.min_size) for each in (first, second))
    totals = CaseTotals(subject, first_burden, second_burden, size_unit_of(grid))
    return Readings(totals, metrics, (lesions[0], lesions[1]), grid.unit)
