"""speckseg inspect."""

from pathlib import Path
from typing import Annotated

from typer import Option

import speckseg
from speckseg.cli import options


def inspect(
    data: options.Data,
    output: Annotated[Path | None, Option("--output", "-o", help="Write the audit as report.html here.")] = None,
    label: options.Label = None,
    ignore_label: options.IgnoreLabel = None,
    channel: options.Channel = None,
    missing_masks: options.MissingMasks = None,
    align: options.Align = None,
    fold: options.HeldOutFold = None,
    budget: options.Budget = None,
    network: options.Network = None,
    encoder: options.Encoder = None,
    pretrained: options.Pretrained = None,
    recipe: options.Recipe = None,
    config: options.Config = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Show pairing, labels, lesion sizes, copies, outliers, problems and the plan."""
    found = speckseg.inspect(**options.passed_on(locals()))
    from speckseg.cli.printing import print_inspection, print_json
    from speckseg.core.errors import raise_problems

    if as_json:
        print_json(found)
    else:
        print_inspection(found)
    raise_problems(found["problems"])
