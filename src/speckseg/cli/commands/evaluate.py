"""speckseg evaluate."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import speckseg
from speckseg.cli import options


def evaluate(
    predictions: Annotated[Path, Argument(help="A folder of masks, from any tool.")],
    truth: Annotated[Path, Argument(help="A folder of masks, a data set's folder or its CSV.")],
    output: Annotated[Path | None, Option("--output", "-o", help="Write the tables and report.html here.")] = None,
    readers: Annotated[
        bool, Option("--readers", help="The two folders are two readers' masks: measure how well they agree.")
    ] = False,
    protocol: Annotated[
        str, Option(help="default, pranet, cfanet, brats, brats-meningioma, brats-metastases or adam.")
    ] = "default",
    label: options.Label = None,
    ignore_label: options.IgnoreLabel = None,
    missing_masks: options.MissingMasks = None,
    split: options.Split = None,
    fold: options.Fold = None,
    align: options.Align = None,
    min_size: Annotated[
        float, Option(help="Lesion-wise scores pass over smaller lesions (mm³, mm² in 2D, or pixels if uncalibrated).")
    ] = 0,
    merge_distance: Annotated[
        float, Option(help="Parts this close are one lesion (mm, or pixels if uncalibrated).")
    ] = 0,
    nsd_tolerance: Annotated[float | None, Option(help="NSD's tolerance: 1 mm or 2 pixels unless given.")] = None,
    size_interval: options.SizeInterval = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Score predictions, overall and by lesion size, or compare two readers."""
    summary = speckseg.evaluate(**options.passed_on(locals()))
    from speckseg.cli.printing import print_evaluation, print_json, print_readers

    if as_json:
        print_json(summary)
    elif readers:
        print_readers(summary, output)
    else:
        print_evaluation(summary, output)
