"""The parts of a report, and their rendering. The template escapes all text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from speckseg.core.storage import write_text

REPORT_FILE = "report.html"
MAX_TABLE_ROWS = 4000


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    sort_key: float | None = None
    """Given for numbers."""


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


@dataclass(frozen=True)
class Gallery:
    title: str
    caption: str
    crops: Sequence[Crop]
    legend: Sequence[tuple[str, str]]
    """Names and colours of the contours."""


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


def write_page(folder: Path, page: Page) -> Path:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("speckseg.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    write_text(folder / REPORT_FILE, environment.get_template("page.html").render(page=page, max_rows=MAX_TABLE_ROWS))
    return folder / REPORT_FILE
