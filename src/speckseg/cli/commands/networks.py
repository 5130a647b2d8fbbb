"""speckseg networks."""

from typing import Annotated

from typer import Argument, Option

import speckseg
from speckseg.cli import options


def networks(
    names: Annotated[list[str] | None, Argument(help="Only these networks.")] = None,
    size: Annotated[int, Option(help="The image's side in pixels.")] = 512,
    channels: Annotated[int, Option(help="The input's channels.")] = 3,
    classes: Annotated[int, Option(help="The output's classes.")] = 1,
    as_json: options.Json = False,
) -> None:
    """List the networks, with their parameters and multiply-adds."""
    costs = speckseg.network_costs(**options.passed_on(locals()))
    from speckseg.cli.printing import print_json, print_network_costs

    if as_json:
        print_json(costs)
    else:
        print_network_costs(costs)
