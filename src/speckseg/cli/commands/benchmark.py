"""speckseg benchmark."""

from typing import Annotated

from typer import Argument, Option

import speckseg
from speckseg.cli import options
from speckseg.cli.failures import exit_with
from speckseg.core import distributed


def benchmark(
    study: Annotated[str, Argument(help="A study's TOML file, or a shipped study such as caranet-table-2.")],
    output: options.Output,
    data: Annotated[list[str] | None, Option(help="A data set as NAME=PATH, or the folder of all. Repeatable.")] = None,
    row: Annotated[list[str] | None, Option(help="Run only this row. Repeatable.")] = None,
    network: Annotated[list[str] | None, Option(help="Add a row: a network, or module:callable. Repeatable.")] = None,
    seed: Annotated[list[int] | None, Option(help="In place of the study's seeds. Repeatable.")] = None,
    fold: Annotated[int | None, Option(help="Of a cross-validation, run only this fold.")] = None,
    budget: Annotated[str | None, Option(help="The time for each training, in place of the study's.")] = None,
    steps: options.Steps = None,
    stretch: Annotated[float, Option(help="Multiply every budget by this.")] = 1.0,
    encoder: Annotated[str | None, Option(help="A timm model, for every row that takes an encoder.")] = None,
    pretrained: options.Pretrained = None,
    config: options.Config = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Run networks x data sets x seeds, and tabulate them. It picks up where it stopped."""
    summary = speckseg.benchmark(**options.passed_on(locals()))
    if not distributed.is_leader():
        return
    from speckseg.cli.printing import print_json, print_study

    if as_json:
        print_json(summary)
    else:
        print_study(summary, output)
    exit_with(summary["failures"])
