"""The report of a data audit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from speckseg.config.plan import Plan
from speckseg.core.parallel import successes
from speckseg.data.cases import Case
from speckseg.data.labels.meaning import Labels
from speckseg.io.files import read_image
from speckseg.report import charts
from speckseg.report.crops import CROPS_A_GALLERY, TRUTH_COLOUR, Place, draw_crop, shown_voxels
from speckseg.report.galleries import Outline, Scene, draw_places, varied
from speckseg.report.page import Cell, Crop, Gallery, Page, Table, Tile
from speckseg.report.tables import plan_table
from speckseg.report.wording import counted, finding_sentences, number_cell, short

_MAX_NOTES = 20


def inspection_page(found: Mapping[str, Any], cases: Sequence[Case], labels: Labels, lesions: Sequence[Place]) -> Page:
    unit = found["unit"]
    diameters = [place.diameter for place in lesions]
    by_name = {case.name: case for case in cases}
    page = Page(
        title="Data audit",
        subtitle=", ".join(f"{count:,} {name}" for name, count in found["split"].items()),
        headline=f"{counted(found['cases'], 'case')}, with {counted(len(found['problems']), 'problem')} to fix.",
        sentences=[found["labels"]["meaning"], *finding_sentences(found)],
        notes=[*found["problems"][:_MAX_NOTES], *found["notes"]],
        tiles=[
            Tile("Patients or groups", f"{found['groups']:,}", "of the training and validation cases"),
            Tile("Lesions", f"{len(lesions):,}", "in those cases"),
            Tile("Median diameter", f"{short(float(np.median(diameters)))} {unit}"),
            Tile("Erased by resampling", f"{found['lesions']['erased_by_resampling']:,}"),
        ],
    )
    caption = "The diameter is that of a ball or disc of the lesion's size."
    with charts.chart(page.figures, "Lesion sizes", caption, f"Diameter ({unit})", "Lesions") as axes:
        edges = np.geomspace(0.95 * min(diameters), 1.05 * max(diameters), 25)
        axes.hist(diameters, edges.tolist(), color=charts.colour(0), rwidth=0.9)
        charts.log_x(axes, diameters)
    near_copies = found["findings"]["across_splits"]
    page.galleries = [*_lesion_galleries(lesions, by_name, labels), _pair_gallery(near_copies, by_name)]
    page.tables = [*_finding_tables(found), plan_table(Plan.model_validate(found["plan"]))]
    return page


def _lesion_galleries(lesions: Sequence[Place], by_name: Mapping[str, Case], labels: Labels) -> list[Gallery]:
    by_size = sorted(lesions, key=lambda place: place.diameter)
    smallest = varied(by_size[: max(CROPS_A_GALLERY, len(by_size) // 10)], lambda place: place.case)
    rest = [place for place in by_size if place not in smallest]
    evenly_spaced = set(np.linspace(0, len(rest) - 1, CROPS_A_GALLERY).astype(int))
    spread = [place for index, place in enumerate(rest) if index in evenly_spaced]
    scenes = {
        name: Scene(case.first_image, [Outline(case.masks, labels, TRUTH_COLOUR)])
        for name, case in by_name.items()
        if case.masks
    }
    titles = {
        "The smallest lesions": "Stray clicks show here.",
        "Lesions of every size": "Check that the outlines sit on them.",
    }
    return [
        Gallery(title, caption, crops, [("mask", TRUTH_COLOUR)])
        for (title, caption), crops in zip(titles.items(), draw_places([smallest, spread], scenes), strict=True)
    ]


def _pair_gallery(pairs: Sequence[Mapping[str, Any]], by_name: Mapping[str, Case]) -> Gallery:
    def whole(case: str) -> Crop:
        image = read_image(by_name[case].first_image)
        centre = image.grid.position((np.array(image.grid.shape) - 1) / 2)
        return draw_crop(Place(case, "", tuple(centre), np.inf, ""), shown_voxels(image), image.grid, [])

    def side_by_side(pair: Mapping[str, Any]) -> Crop:
        first, second = whole(pair["case"]), whole(pair["like"])
        caption = f"{pair['split']}, beside {pair['like']} ({pair['like_split']})"
        return replace(first, caption=caption, data_uris=[first.data_uris[0], second.data_uris[0]])

    closest = sorted(pairs, key=lambda pair: -pair["likeness"])[:CROPS_A_GALLERY]
    crops = [crop for _, crop in successes(side_by_side, closest, [])]
    return Gallery("Near copies across splits", "A score on such cases flatters the model.", crops, [])


def _finding_tables(found: Mapping[str, Any]) -> list[Table]:
    findings = found["findings"]
    pairs = [
        [
            *(Cell(pair[key]) for key in ("case", "split", "like", "like_split")),
            number_cell(pair["likeness"], "identical" if pair["identical"] else None),
        ]
        for pair in findings["across_splits"]
    ]
    outliers = [
        [
            Cell(entry["case"]),
            Cell(entry["measure"]),
            *(number_cell(entry[key], f"{entry[key]:.4g}") for key in ("value", "usual")),
        ]
        for entry in findings["outliers"]
    ]
    likeness = "Likeness is the correlation of thumbnails. Frames of one video are listed even where it is low."
    return [
        Table("Problems", ["Problem"], [[Cell(problem)] for problem in found["problems"][_MAX_NOTES:]], "Continued."),
        Table("Every near copy across splits", ["Case", "Split", "Like", "Its split", "Likeness"], pairs, likeness),
        Table("Identical images", ["Cases"], [[Cell(", ".join(names))] for names in findings["copies"]]),
        Table("Outliers", ["Case", "Measure", "Value", "Usual"], outliers),
        Table("Empty masks", ["Case"], [[Cell(name)] for name in findings["empty_masks"]], "They count as healthy."),
        Table("Unlabelled images", ["Case"], [[Cell(name)] for name in found["unlabelled"]], "They are left out."),
    ]
