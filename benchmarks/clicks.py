"""How well clicks outline lesions, measured with a simulated labeller.

    python benchmarks/clicks.py DATA [--model MODEL] [--split NAME] [--fold K] [--under SHARE]

DATA may be a model's run/split.csv. The labeller clicks at a random inner point of the lesion, and then twice more,
each time at a random inner point of the largest error. Apart from that, it draws the lesion's exact box.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage

import speckseg
from speckseg.core.arrays import Array
from speckseg.core.components import find_components
from speckseg.core.image import Image
from speckseg.data.channels import read_case_image
from speckseg.data.layouts.discovery import find_dataset
from speckseg.inference.outliner import Outliner

CLICKS = 3
INNER_SHARE = 0.5
"""A point is inner if it lies at least this share as deep in its region as the deepest."""


def inner_point(points: Array, random: np.random.Generator) -> Array:
    """Of the largest connected part of (points, axes)."""
    corner = points.min(axis=0) - 1
    region = np.zeros(points.max(axis=0) - corner + 2, bool)
    region[tuple((points - corner).T)] = True
    parts, _ = ndimage.label(region)
    depths = ndimage.distance_transform_edt(parts == np.bincount(parts[region]).argmax())
    return random.choice(np.argwhere(depths >= INNER_SHARE * depths.max())) + corner


def dice(truth: Array, drawn: Array) -> float:
    """Of two sets of flat indices."""
    return 2 * np.isin(truth, drawn).sum() / (len(truth) + len(drawn))


def label_lesion(outliner: Outliner, shape: tuple[int, ...], truth: Array, random: np.random.Generator) -> list[float]:
    """The Dice after each click, the Dice from the box, and the CPU seconds of the first click."""

    def points_of(flat_indices: Array) -> Array:
        return np.stack(np.unravel_index(flat_indices, shape), axis=1)

    inside, outside, scores, seconds = [], [], [], []
    drawn = np.empty(0, int)
    for _ in range(CLICKS):
        missed, excess = truth[~np.isin(truth, drawn)], drawn[~np.isin(drawn, truth)]
        if len(missed) or len(excess):
            clicks, errors = (inside, missed) if len(missed) >= len(excess) else (outside, excess)
            clicks.append(inner_point(points_of(errors), random))
            start = np.zeros(shape, bool)
            start.put(drawn, True)
            started_at = time.process_time()
            outline = outliner.outline(inside, outside, start=start if len(drawn) else None)
            seconds.append(time.process_time() - started_at)
            drawn = np.ravel_multi_index(outline.indices, shape)
        scores.append(dice(truth, drawn))
    points = points_of(truth)
    boxed = outliner.outline(box=[points.min(axis=0), points.max(axis=0)])
    return [*scores, dice(truth, np.ravel_multi_index(boxed.indices, shape)), seconds[0]]


def lesions(options: argparse.Namespace) -> Iterator[tuple[Image, list[Array]]]:
    """Each image, with the flat indices of the lesions to outline in it."""
    random = np.random.default_rng(0)
    cases = find_dataset(options.data, []).cases
    chosen = [case for case in cases if options.split in (None, case.split) and options.fold in (None, case.fold)]
    for case in chosen[:: options.every]:
        values = speckseg.read_image(case.mask).upright()[0]
        mask = values > values.max() / 2
        if mask.mean() >= options.under:
            continue
        image = read_case_image(case)
        parts = find_components(mask)
        large = [points for points in parts.split(parts.points) if len(points) >= options.least_voxels]
        picked = [large[number] for number in random.permutation(len(large))[: options.lesions]]
        yield image, [np.ravel_multi_index(image.stored_indices(points), image.space_shape) for points in picked]


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--split")
    parser.add_argument("--fold", type=int)
    parser.add_argument("--under", type=float, default=1, help="Only images whose lesions cover less than this share.")
    parser.add_argument("--every", type=int, default=1, help="Only every so many cases.")
    parser.add_argument("--lesions", type=int, default=20, help="The most lesions of one case.")
    parser.add_argument("--least-voxels", type=int, default=10)
    return parser


def main() -> None:
    options = parser().parse_args()
    model = speckseg.load(options.model) if options.model else None
    random = np.random.default_rng(0)
    rows = []
    for image, truths in lesions(options):
        outliner = Outliner(image, model)
        rows += [label_lesion(outliner, image.space_shape, truth, random) for truth in truths]
    one, two, three, box, seconds = np.mean(rows, axis=0)
    print(f"{len(rows)} lesions. Dice after 1, 2 and 3 clicks: {one:.3f}, {two:.3f}, {three:.3f}.")
    print(f"Dice from the box: {box:.3f}.")
    print(f"The first click takes {1000 * seconds:.0f} ms of CPU.")


if __name__ == "__main__":
    main()
