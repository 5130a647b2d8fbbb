"""speckseg export."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import speckseg
from speckseg.cli import options


def export(
    model: Annotated[Path, Argument(help="A model folder.")],
    output: options.Output,
    network: Annotated[str | None, Option(help="A custom network's module:callable, to check against.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write the model as ONNX, with its pre- and post-processing described."""
    difference = speckseg.export(**options.passed_on(locals()))["largest_difference_from_torch"]
    checked = "" if difference is None else f" Its probabilities match torch's within {difference:.0e}."
    print(f"Wrote {output}.{checked}")
