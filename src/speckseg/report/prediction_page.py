"""The report of a prediction, for which no truth is known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from speckseg.core.lesion import LesionMeasures
from speckseg.data.labels.meaning import Labels
from speckseg.report import charts
from speckseg.report.crops import CROPS_A_GALLERY, PREDICTION_COLOURS, Place
from speckseg.report.galleries import Outline, Scene, draw_places, varied
from speckseg.report.page import Cell, Gallery, Page, Table, Tile
from speckseg.report.wording import counted, number_cell, short


@dataclass(frozen=True)
class Finding:
    image: Path
    mask: Path
    lesions: Sequence[LesionMeasures]


def prediction_page(findings: Mapping[str, Finding], labels: Labels, notes: Sequence[str]) -> Page:
    lesions = [(case, lesion) for case, finding in findings.items() for lesion in finding.lesions]
    lesions.sort(key=lambda pair: -pair[1].confidence)
    positive = len({case for case, _ in lesions})
    page = Page(
        title="Prediction",
        subtitle=counted(len(findings), "case"),
        headline=f"Marks {counted(len(lesions), 'lesion')} in {positive:,} of {counted(len(findings), 'case')}.",
        sentences=["Without true masks nothing here shows what was missed; the model's validation report does."],
        notes=list(notes),
        tiles=[
            Tile("Cases", f"{len(findings):,}"),
            Tile("With lesions", f"{positive:,}"),
            Tile("Lesions", f"{len(lesions):,}"),
        ],
    )
    if lesions:
        unit = lesions[0][1].unit
        diameters = [lesion.longest_diameter for _, lesion in lesions]
        confidences = [lesion.confidence for _, lesion in lesions]
        page.tiles.append(Tile("Median longest diameter", f"{short(median(diameters))} {unit}"))
        with charts.chart(page.figures, "Lesion sizes", "", f"Longest diameter ({unit})", "Lesions") as axes:
            axes.hist(diameters, bins=20, color=charts.colour(0), rwidth=0.9)
        caption = "Confidence is the mean probability over the lesion."
        with charts.chart(
            page.figures, "Confidence against size", caption, f"Longest diameter ({unit})", "Confidence"
        ) as axes:
            charts.dots(axes, diameters, confidences)
            charts.log_x(axes, diameters)
        page.galleries = _galleries(lesions, findings, labels)
    rows = [
        [
            Cell(case),
            number_cell(len(finding.lesions)),
            number_cell(max((lesion.longest_diameter for lesion in finding.lesions), default=None)),
            number_cell(max((lesion.confidence for lesion in finding.lesions), default=None)),
        ]
        for case, finding in findings.items()
    ]
    page.tables = [
        Table("Cases", ["Case", "Lesions", "Longest diameter", "Highest confidence"], rows, "Click a heading to sort.")
    ]
    return page


def _galleries(
    lesions: list[tuple[str, LesionMeasures]], findings: Mapping[str, Finding], labels: Labels
) -> list[Gallery]:
    def place(case: str, lesion: LesionMeasures) -> Place:
        caption = (
            f"{lesion.label}, {short(lesion.longest_diameter)} {lesion.unit} long, confidence {lesion.confidence:.2f}"
        )
        return Place(case, lesion.label, lesion.centre, lesion.longest_diameter, caption, lesion.unit)

    middle = max(CROPS_A_GALLERY, len(lesions) // 2)
    confident = lesions[:middle]
    doubtful = reversed(lesions[middle:])
    groups = [[place(*pair) for pair in varied(part, lambda pair: pair[0])] for part in (confident, doubtful)]
    colour = PREDICTION_COLOURS[0]
    scenes = {
        case: Scene(finding.image, [Outline([finding.mask], labels, colour)]) for case, finding in findings.items()
    }
    return [
        Gallery(title, "", crops, [("prediction", colour)])
        for title, crops in zip(("Most confident", "Most doubtful"), draw_places(groups, scenes), strict=True)
    ]
