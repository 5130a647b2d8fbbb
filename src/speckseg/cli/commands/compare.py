"""speckseg compare."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import speckseg
from speckseg.cli import options


def compare(
    evaluations: Annotated[list[Path], Argument(help="Folders written by evaluate. The first is the baseline.")],
    output: options.Output,
    size_interval: options.SizeInterval = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Compare evaluations of the same cases, pair by pair."""
    summary = speckseg.compare(**options.passed_on(locals()))
    from speckseg.cli.printing import print_comparison, print_json

    if as_json:
        print_json(summary)
    else:
        print_comparison(summary, output)
