"""The parts of a report, and their rendering. The template escapes all text."""

import functools
import os
import urllib.parse
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from speckseg.core.storage import write_text

if TYPE_CHECKING:
    import jinja2

REPORT_FILE = "report.html"
MAX_TABLE_ROWS = 4000


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    sort_key: float | None = None
    """Given for numbers."""
    link: str = ""
    """The relative path of a file that the text leads to."""


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""


@dataclass(frozen=True)
class Tile:
    title: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    data_uri: str


@dataclass(frozen=True)
class Crop:
    case: str
    caption: str
    data_uris: Sequence[str]
    has_arrow: bool = False
    """Whether an arrow points at the lesion that the caption means."""
    anchor: str = ""
    """By which a timeline leads to it."""


@dataclass(frozen=True)
class Span:
    """A bar on a timeline. Its ends are shares of the length."""

    start: float
    end: float
    tooltip: str
    anchor: str = ""


@dataclass(frozen=True)
class Timeline:
    rows: Sequence[tuple[str, Sequence[Span]]]
    """Each one's name, and its bars."""
    ticks: Sequence[tuple[float, str]]
    """Each one's share of the length, and its text."""


@dataclass(frozen=True)
class Gallery:
    title: str
    caption: str
    crops: Sequence[Crop]
    legend: Sequence[tuple[str, str]]
    """Names and colours of the contours."""
    layout: Literal["crops", "slices", "picture"] = "crops"
    """Slices come three to a row, and a picture fills one."""
    timeline: Timeline | None = None


@dataclass
class Page:
    title: str
    subtitle: str
    headline: str
    sentences: list[str]
    notes: list[str] = field(default_factory=list)
    tiles: list[Tile] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    galleries: list[Gallery] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    links: list[tuple[str, str]] = field(default_factory=list)
    """Each one's text, and the relative path of its file."""
    closing: list[tuple[str, str]] = field(default_factory=list)
    """Paragraphs that end the page, each under its heading."""


def write_page(folder: Path, page: Page, name: str = REPORT_FILE) -> Path:
    write_text(folder / name, _template().render(page=page, max_rows=MAX_TABLE_ROWS))
    return folder / name


@functools.cache
def _template() -> jinja2.Template:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("speckseg.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["percent"] = lambda share: f"{100 * share:.3f}%"
    # A file's name need not be UTF-8.
    environment.filters["address"] = lambda path: "./" + urllib.parse.quote(os.fsencode(path))
    return environment.get_template("page.html")
