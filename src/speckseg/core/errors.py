"""The error that users see."""

import difflib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(Exception):
    """A fault in the input or the call, which the user can put right.

    Args:
        message: Names the file, the cause and the way out. It lists several problems one to a line.
    """


class FileInUseError(InputError, PermissionError):
    """Windows replaces no file that another program holds open."""


def raise_problems(problems: Sequence[str]) -> None:
    """Report every problem in one error, so that users need not fix them one run at a time."""
    distinct = list(dict.fromkeys(problems))
    if len(distinct) == 1:
        raise InputError(distinct[0])
    if distinct:
        raise InputError("\n  ".join([f"{len(distinct)} problems:", *distinct]))


def unknown_name(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest one."""
    known = list(choices)
    nearest = difflib.get_close_matches(name, known, n=1)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(known)}."
    return InputError(f"Unknown {kind} '{name}'. {hint}")


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote."""
    return f"{type(error).__name__}: {next(iter(str(error).splitlines()), '')}"


def validation_text(error: ValidationError) -> str:
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))
    message = first["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
