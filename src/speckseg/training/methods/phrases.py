"""Values and lists as a paper writes them."""

from collections.abc import Iterable

import numpy as np


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def decimal(value: float) -> str:
    """Four significant digits, never with an exponent."""
    return np.format_float_positional(float(value), precision=4, fractional=False, trim="-")


def percent(share: float) -> str:
    return f"{decimal(100 * share)}%"


def sides(values: Iterable[float]) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(map(decimal, values))


def span(values: Iterable[int]) -> str:
    """One number if all are equal, and otherwise their range."""
    distinct = sorted(set(values))
    return f"{distinct[0]:,}" if len(distinct) == 1 else f"{distinct[0]:,} to {distinct[-1]:,}"
