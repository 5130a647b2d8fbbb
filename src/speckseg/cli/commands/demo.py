"""speckseg demo."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from speckseg.cli import options


def demo(
    output: options.Output = Path("speckseg-demo"),
    budget: Annotated[str, Option(help="The time for its training.")] = "90s",
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Generate scans, train, predict, score and write the report."""
    from speckseg.cli.printing import print_evaluation
    from speckseg.studies.demo import UNLABELLED_FOLDER, demo

    print_evaluation(demo(output, budget, device, overwrite), output)
    words = ["speckseg", "label", str(output / UNLABELLED_FOLDER), "--model", str(output / "model")]
    print(f"\nTo label more scans with this model's help, run: {shlex.join(words)}")
