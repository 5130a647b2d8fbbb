"""speckseg follow."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import speckseg
from speckseg.cli import options
from speckseg.cli.failures import exit_with


def follow(
    visits: Annotated[Path, Argument(help="A table with the columns group, date, image and mask.")],
    output: options.Output,
    model: Annotated[Path | None, Option(help="A model folder. It outlines every visit, in place of masks.")] = None,
    min_size: options.MinSize = 0,
    label: options.Label = None,
    ignore_label: options.IgnoreLabel = None,
    registered: Annotated[bool, Option("--registered", help="The visits are aligned already. Trust that.")] = False,
    align: options.Align = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Match lesions between a patient's visits."""
    done = speckseg.follow(**options.passed_on(locals()))
    lesions = len({(change.group, change.lesion) for change in done.changes})
    patients = len({load.group for load in done.loads})
    statuses = Counter(change.status for change in done.changes if change.status != "baseline")
    found = ", ".join(f"{count} {status}" for status, count in statuses.most_common()) or "none compared"
    print(f"Followed {lesions} lesion(s) of {patients} patient(s): {found}. The report is {output / 'report.html'}.")
    exit_with(done.failures)
