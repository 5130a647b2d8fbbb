"""speckseg's metrics beside pysodmetrics, MONAI and panoptica: the same arrays, in one run.

It prints the times and the largest differences, and fails if a figure disagrees. Run it with `make benchmark`.
"""

import contextlib
import io
import math
import os
import time
import warnings
from pathlib import Path

import cv2
import numpy as np
import panoptica
import py_sod_metrics as sod
import torch
from monai.metrics import compute_hausdorff_distance, compute_surface_dice

from speckseg import Image
from speckseg.evaluation.distances import surface_scores
from speckseg.evaluation.lesion_scores import Matcher, lesion_metrics
from speckseg.evaluation.polyp_metrics import polyp_scores
from speckseg.evaluation.records import Masks, Rules

NSD_TOLERANCE_MM = 1.05


def timed(work, repeats=5):
    """The result, and the median time in ms after a warm-up."""
    result = work()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - started))
    return result, float(np.median(times))


def row(work, rival, theirs, ours, tolerance):
    expected, rival_ms = timed(theirs)
    found, our_ms = timed(ours)
    difference = np.abs(np.subtract(expected, found)).max()
    print(
        f"| {work} | {rival} | {rival_ms:.1f} | {our_ms:.1f} | {rival_ms / our_ms:.1f}x | {difference:.0e} |",
        flush=True,
    )
    assert difference <= tolerance, (expected, found)


def frames(shape, count, random):
    """Soft maps that roughly fit an ellipse, with a faint second blob."""
    for _ in range(count):
        truth, guess = np.zeros((2, *shape), np.uint8)
        centre = random.uniform(0.25, 0.75, 2) * shape[::-1]
        radii = random.uniform(0.03, 0.25, 2) * min(shape)
        for canvas, shift in ((truth, 0), (guess, random.normal(0, 5, 2))):
            cv2.ellipse(canvas, (centre + shift).astype(int), (radii + shift).clip(3).astype(int), 30, 0, 360, 255, -1)
        cv2.circle(guess, (random.uniform(0, 1, 2) * shape[::-1]).astype(int), 15, 90, -1)
        yield cv2.GaussianBlur(guess, (0, 0), 4), truth


def published_maps(name):
    folder = Path(os.environ["SPECKSEG_DATA"], "polyp")
    for path in sorted((folder / "pranet-maps" / name).iterdir()):
        yield [
            cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in (path, folder / "test" / name / "masks" / path.name)
        ]


def polyp_row(title, pairs):
    def theirs():
        handlers = {"dice": sod.DICEHandler, "iou": sod.IOUHandler}
        overlap = sod.FmeasureV2(
            {name: kind(with_dynamic=True, with_adaptive=False) for name, kind in handlers.items()}
        )
        meters = [overlap, sod.WeightedFmeasure(), sod.Smeasure(), sod.Emeasure(), sod.MAE()]
        for levels, truth in pairs:
            for meter in meters:
                meter.step(levels, truth)
        found = {name: value for meter in meters for name, value in meter.get_results().items()}
        means = [found[name]["dynamic"].mean() for name in handlers]
        return [*means, found["wfm"], found["sm"], found["mae"], found["em"]["curve"].max()]

    def ours():
        scores = [polyp_scores(levels, truth > 128) for levels, truth in pairs]
        means = np.mean([(s.mdice, s.miou, s.weighted_f, s.s_measure, s.mae) for s in scores], axis=0)
        return [*means, np.mean([s.e_curve for s in scores], axis=0).max()]

    row(f"Six polyp metrics, {title}", "pysodmetrics", theirs, ours, 5e-4)


def scattered(shape, lesions, radii, spacing):
    """Balls in separate cells. A tenth are missed, a tenth are false alarms, and the rest are a little off."""
    random = np.random.default_rng(0)
    cell = 2 * math.ceil(radii[1]) + 4
    truth, predicted = np.zeros((2, *shape), bool)
    offsets = np.moveaxis(np.indices((cell,) * 3), 0, -1) - (cell - 1) / 2
    cells = np.array(shape) // cell
    for number, index in enumerate(random.choice(cells.prod(), lesions, replace=False)):
        box = tuple(slice(start * cell, (start + 1) * cell) for start in np.unravel_index(index, cells))
        radius = random.uniform(*radii)
        truth[box] = (np.linalg.norm(offsets, axis=-1) < radius) & (number % 10 != 0)
        predicted[box] = (np.linalg.norm(offsets - random.uniform(-0.9, 0.9, 3), axis=-1) < radius) & (number % 10 != 1)
    return predicted, truth, Image(truth.T, np.diag([*spacing[::-1], 1])).grid


def our_distances(predicted, truth, grid):
    found = surface_scores(np.flatnonzero(predicted), np.flatnonzero(truth), grid, NSD_TOLERANCE_MM)
    return [found.hd95, found.nsd]


def our_lesions(predicted, truth, grid):
    masks = Masks(predicted, truth, grid)
    found = lesion_metrics(Matcher(masks, Rules()).match(masks.predicted_indices))
    return [found["lesion_f1"], found["false_positives_per_case"], found["lesion_dice"]]


def volume_rows(shape, lesions, spacing):
    case = scattered(shape, lesions, (2, 7), spacing)
    predicted, truth, _ = case
    tensors = [torch.from_numpy(mask)[None, None] for mask in (predicted, truth)]
    options = {"include_background": True, "spacing": list(spacing)}

    def monai():
        hd95 = compute_hausdorff_distance(*tensors, percentile=95, **options)
        return [hd95.item(), compute_surface_dice(*tensors, [NSD_TOLERANCE_MM], **options).item()]

    evaluator = panoptica.Panoptica_Evaluator(
        expected_input=panoptica.InputType.SEMANTIC,
        instance_approximator=panoptica.ConnectedComponentsInstanceApproximator(),
        instance_matcher=panoptica.NaiveThresholdMatching(matching_threshold=1e-6),
        instance_metrics=[panoptica.Metric.DSC],
        global_metrics=[],
    )
    labels = [mask.astype(np.uint8) for mask in (predicted, truth)]

    def panoptic():
        with contextlib.redirect_stdout(io.StringIO()):
            found = evaluator.evaluate(*labels, verbose=False)["ungrouped"]
        return [found.rq, found.fp, found.sq_dsc * found.tp / (found.tp + found.fn + found.fp)]

    size = f"{lesions} lesions in {'x'.join(map(str, shape))} at {'x'.join(map(str, spacing))} mm"
    row(f"HD95 and NSD, {size}", "MONAI", monai, lambda: our_distances(*case), 1e-4)
    row(f"Lesion-wise scores, {size}", "panoptica", panoptic, lambda: our_lesions(*case), 1e-6)


def main():
    warnings.simplefilter("ignore")
    print("| Work | Rival | Rival (ms) | speckseg (ms) | Ratio | Largest difference |\n|---|---|--:|--:|--:|--:|")
    for shape, count in (((500, 574), 20), ((1080, 1920), 3)):
        polyp_row(f"{count} frames of {shape[1]}x{shape[0]}", list(frames(shape, count, np.random.default_rng(0))))
    if "SPECKSEG_DATA" in os.environ:
        for name in ("CVC-300", "CVC-ClinicDB"):
            polyp_row(f"PraNet's maps of {name}", list(published_maps(name)))
    volume_rows((182, 218, 182), 37, (1.0, 1.0, 1.0))
    volume_rows((120, 512, 512), 100, (2.5, 0.7, 0.8))
    print("\n| Lesions in 256x256x256 | Lesion-wise scores (ms) | HD95 and NSD (ms) |\n|--:|--:|--:|")
    for lesions in (100, 1000, 10_000):
        case = scattered((256, 256, 256), lesions, (1.5, 3), (1.0, 1.0, 1.0))
        times = [timed(lambda work=work, case=case: work(*case))[1] for work in (our_lesions, our_distances)]
        print(f"| {lesions:,} | {times[0]:.1f} | {times[1]:.1f} |")


if __name__ == "__main__":
    main()
