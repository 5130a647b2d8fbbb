"""End a command that went on past faulty inputs."""

import sys

from typer import Exit


def exit_with(failures: list[str]) -> None:
    for failure in failures:
        print(f"Error: {failure}", file=sys.stderr)
    raise Exit(1 if failures else 0)
