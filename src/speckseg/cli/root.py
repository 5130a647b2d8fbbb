"""The `speckseg` command, and the list of its commands."""

from typing import Annotated

from typer import Exit, Option, Typer

from speckseg.cli.commands.benchmark import benchmark
from speckseg.cli.commands.compare import compare
from speckseg.cli.commands.demo import demo
from speckseg.cli.commands.evaluate import evaluate
from speckseg.cli.commands.export import export
from speckseg.cli.commands.fetch import fetch
from speckseg.cli.commands.follow import follow
from speckseg.cli.commands.inspect import inspect
from speckseg.cli.commands.label import label
from speckseg.cli.commands.measure import measure
from speckseg.cli.commands.networks import networks
from speckseg.cli.commands.predict import predict
from speckseg.cli.commands.train import train

_COMMANDS = (
    demo,
    inspect,
    label,
    train,
    predict,
    measure,
    follow,
    evaluate,
    compare,
    export,
    benchmark,
    networks,
    fetch,
)

app = Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in _COMMANDS:
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"speckseg {version('speckseg')}")
        raise Exit


@app.callback()
def root(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find and outline small lesions in medical images."""
