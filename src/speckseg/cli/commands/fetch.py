"""speckseg fetch."""

from typing import Annotated

from typer import Argument, Option

import speckseg
from speckseg.cli import options


def fetch(
    name: Annotated[str, Argument(help="hippocampus, lung or colon.")],
    output: options.Output,
    mirror: Annotated[str | None, Option(help="Another address that serves the same archives.")] = None,
) -> None:
    """Download an openly licensed data set."""
    offer = speckseg.fetch(**options.passed_on(locals()))
    print(f"Wrote {output}.\nLicence: {offer.licence}\nPlease cite: {offer.citation}")
