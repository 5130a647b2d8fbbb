"""Performance against size: fixed bins, CaraNet's interval-averaged curve, and the watershed."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

RATIO_EDGES = (0, 1e-4, 1e-3, 1e-2, 5e-2, math.inf)
DIAMETER_EDGES = (0, 2, 4, 8, 16, 32, 64, 128, 256, math.inf)
_INTERVALS = 20
_WATERSHED_MIN_POINTS = 12
_WATERSHED_MIN_T = 3.0
_WATERSHED_MIN_DROP = 0.05
_WATERSHED_MIN_PLATEAU = 0.1


def size_bins[Row](
    rows: Sequence[Row], size: Callable[[Row], float], unit: str | None
) -> Iterator[tuple[dict[str, Any], list[Row]]]:
    """Each bin that holds rows, with its name and range. Sizes are diameters in `unit` or, without one, ratios."""
    scale, suffix = (1, f" {unit}") if unit else (100, "%")
    for low, high in itertools.pairwise(DIAMETER_EDGES if unit else RATIO_EDGES):
        if inside := [row for row in rows if low <= size(row) < high and size(row) > 0]:
            span = f"over {low * scale:g}" if math.isinf(high) else f"{low * scale:g}-{high * scale:g}"
            name = f"under {high * scale:g}" if low == 0 else span
            yield {"name": name + suffix, "from": low, "to": None if math.isinf(high) else high}, inside


def size_analysis(sizes: ArrayLike, scores: ArrayLike, width: float | None = None) -> dict[str, Any]:
    """The curve with its watershed."""
    return size_curve(sizes, scores, width) | {"watershed": watershed(sizes, scores)}


def size_curve(sizes: ArrayLike, scores: ArrayLike, width: float | None = None) -> dict[str, Any]:
    """Scores averaged in intervals of equal width that start at the smallest size (CaraNet, section 2.6)."""
    sizes = np.asarray(sizes, float)
    scores = np.asarray(scores, float)
    if not len(sizes):
        return {"interval": width, "points": []}
    width = width or _round_width(float(np.ptp(sizes)) / _INTERVALS)
    intervals = np.floor((sizes - sizes.min()) / width + 1e-9)
    points = [
        {
            "size": float(sizes[inside].mean()),
            "mean": float(scores[inside].mean()),
            "sd": float(scores[inside].std(ddof=1)) if inside.sum() > 1 else None,
            "n": int(inside.sum()),
        }
        for inside in (intervals == number for number in np.unique(intervals))
    ]
    return {"interval": width, "points": points}


def watershed(sizes: ArrayLike, scores: ArrayLike) -> float | None:
    """The knee of the best fit that is level above it and falls with log size below. None without both parts."""
    logs = np.log(np.asarray(sizes, float))
    scores = np.asarray(scores, float)
    if len(logs) < _WATERSHED_MIN_POINTS or not np.ptp(logs) or not np.ptp(scores):
        return None
    knees = np.unique(np.percentile(logs, np.arange(2, 101, 2)))
    knees = knees[(logs[:, None] < knees).sum(axis=0) >= 3]
    if not len(knees):
        return None
    correlations = [np.corrcoef(np.minimum(logs - knee, 0), scores)[0, 1] for knee in knees]
    knee = knees[np.argmax(correlations)]
    correlation = max(correlations)
    t_value = correlation * math.sqrt((len(logs) - 2) / max(1 - correlation**2, 1e-12))
    slope = np.polyfit(np.minimum(logs - knee, 0), scores, 1)[0]
    drop = slope * (knee - logs.min())
    levels_off = np.mean(logs > knee) >= _WATERSHED_MIN_PLATEAU
    return math.exp(knee) if levels_off and t_value >= _WATERSHED_MIN_T and drop >= _WATERSHED_MIN_DROP else None


def _round_width(rough: float) -> float:
    if not rough:
        return 1.0
    power = 10.0 ** math.floor(math.log10(rough))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= rough)
