"""The report of a prediction, for which no truth is known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from speckseg.core.lesion import LesionMeasures
from speckseg.core.lesion_tables import LesionLoad, highest_confidence
from speckseg.data.labels.meaning import Labels
from speckseg.report import charts
from speckseg.report.crops import CROPS_A_GALLERY, PREDICTION_COLOURS, Place
from speckseg.report.galleries import Outline, Scene, draw_places, varied
from speckseg.report.load_wording import RESEARCH_USE, load_table, min_size_sentences
from speckseg.report.page import Gallery, Page, Table, Tile
from speckseg.report.video_events import Clip, event_gallery, event_table
from speckseg.report.wording import counted, joined, number_cell, short

_MOST_EVENTS, _FEWEST_EVENTS, _EVENTS_A_PAGE = 24, 6, 240


@dataclass(frozen=True)
class Finding:
    image: Path
    mask: Path
    lesions: Sequence[LesionMeasures]
    loads: Sequence[LesionLoad]


def prediction_page(
    findings: Mapping[str, Finding], clips: Sequence[Clip], labels: Labels, notes: Sequence[str]
) -> Page:
    loads = [load for finding in findings.values() for load in finding.loads]
    caveat = "Without true masks nothing here shows what was missed; the model's validation report does."
    page = Page("Prediction", "", "", [*min_size_sentences(loads), caveat, RESEARCH_USE], list(notes))
    if findings:
        _add_cases(page, findings, labels)
    if clips:
        _add_clips(page, clips, labels)
    return page


def _add_clips(page: Page, clips: Sequence[Clip], labels: Labels) -> None:
    tracks = sum(len(clip.tracks) for clip in clips)
    frames = sum(clip.frames for clip in clips)
    page.subtitle = joined(page.subtitle, counted(len(clips), "video"))
    page.headline = f"{page.headline} Marks {counted(tracks, 'track')} in {counted(frames, 'frame')}.".lstrip()
    page.tiles += [Tile("Frames", f"{frames:,}"), Tile("Tracks", f"{tracks:,}")]
    most_shown = min(_MOST_EVENTS, max(_FEWEST_EVENTS, _EVENTS_A_PAGE // len(clips)))
    page.galleries += [event_gallery(clip, labels, most_shown, f"video-{index}") for index, clip in enumerate(clips)]
    page.tables += map(event_table, clips)


def _add_cases(page: Page, findings: Mapping[str, Finding], labels: Labels) -> None:
    lesions = [(case, lesion) for case, finding in findings.items() for lesion in finding.lesions]
    lesions.sort(key=lambda pair: -pair[1].confidence)
    positive = len({case for case, _ in lesions})
    page.subtitle = counted(len(findings), "case")
    page.headline = f"Marks {counted(len(lesions), 'lesion')} in {positive:,} of {page.subtitle}."
    page.tiles = [
        Tile("Cases", f"{len(findings):,}"),
        Tile("With lesions", f"{positive:,}"),
        Tile("Lesions", f"{len(lesions):,}"),
    ]
    if lesions:
        unit = lesions[0][1].unit
        diameters = [lesion.longest_diameter for _, lesion in lesions]
        confidences = [lesion.confidence for _, lesion in lesions]
        page.tiles.append(Tile("Median longest diameter", f"{short(median(diameters))} {unit}"))
        with charts.chart(page.figures, "Lesion sizes", "", f"Longest diameter ({unit})", "Lesions") as axes:
            axes.hist(diameters, bins=20, color=charts.colour(0), rwidth=0.9)
        caption = "Confidence is the estimated chance that a finding is a true lesion."
        with charts.chart(
            page.figures, "Confidence against size", caption, f"Longest diameter ({unit})", "Confidence"
        ) as axes:
            charts.dots(axes, diameters, confidences)
            charts.log_x(axes, diameters)
        page.galleries = _galleries(lesions, findings, labels)
    page.tables = [_case_table(findings)]


def _case_table(findings: Mapping[str, Finding]) -> Table:
    loads = [load for finding in findings.values() for load in finding.loads]
    table = load_table(loads, "Cases", links={})
    rows = [
        [*row[:2], number_cell(highest_confidence(findings[load.case].lesions, load.label)), *row[2:]]
        for load, row in zip(loads, table.rows, strict=True)
    ]
    return replace(table, columns=[*table.columns[:2], "Confidence", *table.columns[2:]], rows=rows)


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
