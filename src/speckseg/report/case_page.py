"""The printable page of one measured case."""

from collections.abc import Mapping, Sequence

import numpy as np

from speckseg.core.components import coordinates
from speckseg.core.image import Image
from speckseg.core.lesion import LesionMeasures, switch_slice_order
from speckseg.core.numbered_lesions import NumberedLesions
from speckseg.report.crops import PREDICTION_COLOURS, TRUTH_COLOUR, Place, draw_crop, shown_voxels
from speckseg.report.load_wording import RESEARCH_USE, SIZE_UNITS, load_table, min_size_sentences, rounded, size_text
from speckseg.report.page import MAX_TABLE_ROWS, Cell, Crop, Gallery, Page, Table, Tile
from speckseg.report.whole_views import WholeViews
from speckseg.report.wording import counted, joined, number_cell

_CLASS_COLOURS = (*PREDICTION_COLOURS[:3], TRUTH_COLOUR, "#ff8a3d", "#4de8ff")
_MOST_SLICES = 12
_MOST_CLOSE_UPS = 300


def case_page(image: Image, lesions: NumberedLesions, image_name: str | None) -> Page:
    """Without a name, `image` only shows the mask."""
    loads, measures = lesions.loads, lesions.measures
    total = size_text(sum(load.total_size for load in loads), loads[0].size_unit)
    page = Page(
        title="Measurements",
        subtitle=loads[0].case,
        headline=f"{counted(len(measures), 'lesion')}, {total} in all." if measures else "No lesion is counted.",
        sentences=[*min_size_sentences(loads), RESEARCH_USE],
        notes=[] if image_name else ["The mask came without its image, so only its outlines are shown."],
        tiles=[Tile("Lesions", f"{len(measures):,}"), Tile("Total size", total)],
    )
    if measures:
        longest = max(load.largest_diameter for load in loads)
        page.tiles.append(Tile("Largest diameter", f"{rounded(longest)} {image.grid.unit}"))
    page.tiles.append(Tile("Voxel" if image.grid.dims == 3 else "Pixel", _voxel_text(image)))

    colours = {load.label: _CLASS_COLOURS[index % len(_CLASS_COLOURS)] for index, load in enumerate(loads)}
    legend = [(_class_name(load.label), colours[load.label]) for load in loads if load.lesions]
    views = WholeViews(image, lesions.components, [colours[lesion.label] for lesion in measures])
    page.galleries = [_overview(views, image, len(measures), legend)]
    if image.grid.dims == 3:
        page.galleries.append(_slices(views, image, measures, legend))
    page.galleries.append(_close_ups(image, lesions, colours, legend))
    page.tables = [load_table(loads, "Lesion load"), _lesion_table(lesions, image, image_name)]
    return page


def _class_name(label: str) -> str:
    """A bare number would pass for a lesion's."""
    return f"class {label}" if label[:1].isdigit() else label


def _voxel_text(image: Image) -> str:
    if not image.grid.in_mm:
        return "Size unknown"
    return " x ".join(f"{step:.3g}" for step in image.grid.spacing[::-1][: image.grid.dims]) + " mm"


def _overview(views: WholeViews, image: Image, count: int, legend: Sequence[tuple[str, str]]) -> Gallery:
    sentences = ["Lesions are numbered from the largest down."] if count else []
    if count > views.most_numbers:
        sentences.append(f"Each view labels its {views.most_numbers} largest.")
    if views.patient_axes is not None:
        sentences.append(
            "R and L are the patient's right and left, A and P front and back, and S and I head and foot, as the file "
            "states them."
        )
    else:
        sentences.append("The file does not state the patient's sides.")
    if image.grid.dims == 2:
        return Gallery("Overview", " ".join(sentences), [Crop("", "", [views.slice(0)])], legend, "picture")
    names = ("Axial", "Coronal", "Sagittal") if views.patient_axes is not None else ("",) * 3
    crops = [Crop(name, "All slices at once", [views.projection(axis)]) for axis, name in enumerate(names)]
    return Gallery("Overview", " ".join(sentences), crops, legend, "slices")


def _slices(
    views: WholeViews, image: Image, measures: Sequence[LesionMeasures], legend: Sequence[tuple[str, str]]
) -> Gallery:
    numbers_by_slice: dict[int, list[int]] = {}
    for number, lesion in enumerate(measures, 1):
        numbers_by_slice.setdefault(lesion.slice or 0, []).append(number)
    crops = []
    for index in sorted(list(numbers_by_slice)[:_MOST_SLICES]):
        listed = ", ".join(map(str, numbers_by_slice[index][: views.most_numbers]))
        view = views.slice(int(switch_slice_order(np.array(index), image)))
        crops.append(Crop(f"Slice {index}", f"Measured here: {listed}", [view]))
    which = "largest lesions" if len(numbers_by_slice) > _MOST_SLICES else "lesions"
    caption = f"Where the {which} have their longest axial diameter. Slices count from 0, in the file's order."
    return Gallery("Whole slices", caption, crops, legend, "slices")


def _close_ups(
    image: Image, lesions: NumberedLesions, colours: Mapping[str, str], legend: Sequence[tuple[str, str]]
) -> Gallery:
    grid, voxels, components = image.grid, shown_voxels(image), lesions.components
    shown = list(zip(lesions.measures[:_MOST_CLOSE_UPS], components.split(components.flat_indices), strict=False))
    marked = np.zeros(grid.shape, bool)
    marked.ravel()[components.flat_indices] = True
    crops = []
    for number, (lesion, flat_indices) in enumerate(shown, 1):
        points = np.stack(coordinates(flat_indices, grid.shape), axis=1)
        if lesion.slice is not None:
            points = points[points[:, 0] == switch_slice_order(np.array(lesion.slice), image)]
        caption = joined(
            _class_name(lesion.label) if len(colours) > 1 else "",
            size_text(lesion.size, lesions.loads[0].size_unit),
            f"{rounded(lesion.axial_diameter)} x {rounded(lesion.perpendicular_diameter)} {lesion.unit}",
            "" if lesion.slice is None else f"slice {lesion.slice}",
        )
        centre = tuple(grid.position(points.mean(axis=0)))
        place = Place(f"Lesion {number}", lesion.label, centre, lesion.longest_diameter, caption, lesion.unit)
        outline = marked
        if len(legend) > 1:  # Classes touch, and one outline around them all would hide this lesion's edge.
            outline = np.zeros(grid.shape, bool)
            outline.ravel()[flat_indices] = True
        crops.append(draw_crop(place, voxels, grid, [(outline, colours[lesion.label])], flat_indices))
    caption = "With the longest diameter and its perpendicular."
    if grid.dims == 3:
        caption = "In the overview's three planes, with the longest axial diameter and its perpendicular."
    if len(lesions.measures) > _MOST_CLOSE_UPS:
        caption += f" The {_MOST_CLOSE_UPS} largest of {len(lesions.measures):,} are shown."
    return Gallery("Close-ups", caption, crops, legend)


def _lesion_table(lesions: NumberedLesions, image: Image, image_name: str | None) -> Table:
    unit = image.grid.unit
    fields = {f"Size ({SIZE_UNITS[lesions.loads[0].size_unit]})": "size", f"Longest ({unit})": "longest_diameter"}
    if image.grid.dims == 3:
        fields |= {"Slice": "slice", f"Axial ({unit})": "axial_diameter"}
    fields[f"Perpendicular ({unit})"] = "perpendicular_diameter"
    caption = "A diameter is the distance between the centres of two voxels, plus one voxel."
    if image_name:
        fields |= {"Mean intensity": "mean_intensity", "Peak intensity": "peak_intensity"}
        caption += f" Intensities are those of {image_name}."
    if len(lesions.measures) > MAX_TABLE_ROWS:
        caption += f" The {MAX_TABLE_ROWS:,} largest are listed, and lesions.csv holds all."
    rows = []
    for number, lesion in enumerate(lesions.measures[:MAX_TABLE_ROWS], 1):
        values = [getattr(lesion, name) for name in fields.values()]
        rows.append([number_cell(number), Cell(lesion.label), *(number_cell(each, rounded(each)) for each in values)])
    return Table("Lesions", ["Lesion", "Class", *fields], rows, caption)
