"""speckseg measure."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import speckseg
from speckseg.cli import options
from speckseg.cli.failures import exit_with


def measure(
    data: Annotated[Path, Argument(help="A data set, a prediction folder, a folder of masks, or one mask.")],
    output: options.Output,
    min_size: options.MinSize = 0,
    label: options.Label = None,
    ignore_label: options.IgnoreLabel = None,
    channel: Annotated[str | None, Option(help="Show and take intensities from this channel, such as t1ce.")] = None,
    align: Annotated[str | None, Option(help="grid resamples a mask on another grid onto its image.")] = None,
    pages: Annotated[bool, Option(help="Write a printable page for each case.")] = True,
    overwrite: options.Overwrite = False,
) -> None:
    """Count and size the lesions of any masks."""
    done = speckseg.measure(**options.passed_on(locals()))
    cases = len({load.case for load in done.cases})
    lesions = sum(load.lesions for load in done.cases)
    print(f"Measured {lesions} lesion(s) in {cases} case(s). The report is {output / 'report.html'}.")
    exit_with(done.failures)
