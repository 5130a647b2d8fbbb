"""The report's one kind of chart: lines, bars and dots on two axes, as SVG."""

import base64
import io
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from speckseg.core.arrays import Array
from speckseg.report.page import Figure

COLOURS = ("#0b8a7b", "#e8712e", "#4c6fd1", "#b04ab0", "#b89a14", "#6b7a87")
_MANY_COLOURS = (*COLOURS, "#d62728", "#17becf", "#8c564b", "#7fc31c", "#17242f", "#f29ec4", "#5b2a9e", "#9ecae1")
GREY = "#6b7a87"
_MAX_DOTS = 1500
_DOT_CELLS_A_SIDE = 50
_STYLE: Any = {
    "font.size": 9,
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "svg.fonttype": "none",
    "text.parse_math": False,  # Users' names stay text.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#c3cdd5",
    "axes.labelcolor": "#5a6b78",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#edf1f4",
    "xtick.color": "#5a6b78",
    "ytick.color": "#5a6b78",
    "legend.frameon": False,
}

logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)


@contextmanager
def chart(figures: list[Figure], title: str, caption: str, x_label: str, y_label: str) -> Iterator[Axes]:
    """Draw on the axes; the finished figure is then added to `figures`."""
    with matplotlib.rc_context(_STYLE):
        canvas = matplotlib.figure.Figure(figsize=(4.1, 2.8))
        axes = canvas.add_axes((0.15, 0.19, 0.82, 0.78), xlabel=x_label, ylabel=y_label)
        yield axes
        series = len(axes.get_legend_handles_labels()[1])
        has_legend_below = series > len(COLOURS)
        if has_legend_below:
            axes.legend(fontsize=7, ncols=3, loc="upper center", bbox_to_anchor=(0.45, -0.24))
        elif series > 1:
            axes.legend(fontsize=8)
        for text in canvas.findobj(Text):  # A file name that is not UTF-8 has no glyphs.
            text.set_text(text.get_text().encode(errors="backslashreplace").decode())
        svg = io.BytesIO()
        canvas.savefig(svg, format="svg", metadata={"Date": None}, bbox_inches="tight" if has_legend_below else None)
    figures.append(Figure(title, caption, "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()))


def colour(index: int) -> str:
    return _MANY_COLOURS[index % len(_MANY_COLOURS)]


def log_x(axes: Axes, sizes: Sequence[float]) -> None:
    """Spread the small sizes out, where they span more than a decade."""
    if max(sizes) > 12 * min(sizes):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(sizes) < 200 * min(sizes) else (1,)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())


def dots(axes: Axes, sizes: Sequence[float], scores: Sequence[float]) -> None:
    step = 1 + len(sizes) // _MAX_DOTS
    axes.plot(sizes[::step], scores[::step], "o", markersize=3, markeredgewidth=0, color=GREY, alpha=0.35)


def stacked_dots(axes: Axes, xs: Array, ys: Array) -> None:
    """Every point is shown. Those too close to tell apart become one dot, which is drawn larger."""
    ranks = [np.searchsorted(np.sort(xs), xs) / len(xs), (xs - xs.min()) / (np.ptp(xs) or 1)]
    cells = np.column_stack([*ranks, (ys - ys.min()) / (np.ptp(ys) or 1)]) * _DOT_CELLS_A_SIDE
    _, firsts, counts = np.unique(cells.round(), axis=0, return_index=True, return_counts=True)
    sizes = 4 + np.minimum(np.log2(counts).round(), 5)
    for size in np.unique(sizes):
        shown = firsts[sizes == size]
        axes.plot(xs[shown], ys[shown], "o", markersize=size, markeredgewidth=0, color=GREY, alpha=0.55)


def short_ticks(axes: Axes) -> None:
    """Such as 20k for 20,000, which would push the axis's label off the chart."""

    def text(value: float, _: int) -> str:
        scale, suffix = (1e6, "M") if abs(value) >= 1e6 else (1e3, "k") if abs(value) >= 1e3 else (1, "")
        return f"{round(value / scale, 9) + 0:g}{suffix}"

    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(text))


def size_line(axes: Axes, curve: Mapping[str, Any], scale: float, index: int, label: str) -> None:
    sizes = [scale * point["size"] for point in curve["points"]]
    means = [point["mean"] for point in curve["points"]]
    axes.plot(sizes, means, "o-", markersize=3.5, color=colour(index), label=label)
    if curve["watershed"]:
        axes.axvline(scale * curve["watershed"], color=colour(index), linestyle=":", linewidth=1.2)
    axes.set_ylim(-0.03, 1.03)


def estimate_bars(axes: Axes, names: Sequence[str], series: Mapping[str, Sequence[Mapping[str, Any]]]) -> None:
    """One bar, with its interval, for each name and series."""
    width = 0.7 / len(series)
    for index, (label, estimates) in enumerate(series.items()):
        places = [position - 0.35 + width * (index + 0.5) for position in range(len(names))]
        axes.bar(places, [entry["mean"] for entry in estimates], width, color=colour(index), label=label)
        for place, entry in zip(places, estimates, strict=True):
            if entry["ci95"]:
                axes.plot([place, place], entry["ci95"], color="#17242f", linewidth=1)
    counts = [entry["n"] for entry in next(iter(series.values()))]
    axes.set_xticks(
        range(len(names)),
        [f"{name}\nn={n}" for name, n in zip(names, counts, strict=True)],
        fontsize=8 if len(names) < 7 else 7,
    )
    axes.set_ylim(0, 1.03)
    axes.tick_params(axis="x", length=0)
