"""Draw chosen places, reading each case's files once."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.components import Components, find_components
from speckseg.core.diameters import equivalent_diameters
from speckseg.core.errors import InputError
from speckseg.core.grid import Grid
from speckseg.core.parallel import successes
from speckseg.data.cases import Case
from speckseg.data.labels.alignment import common_grid
from speckseg.data.labels.case_classes import joined_classes, read_masks
from speckseg.data.labels.meaning import Labels
from speckseg.evaluation.folder import Sources
from speckseg.io.files import read_image
from speckseg.report.crops import CROPS_A_GALLERY, PREDICTION_COLOURS, TRUTH_COLOUR, Place, draw_crop, shown_voxels
from speckseg.report.page import Crop

_LARGE_SCAN_VOXELS = 2**25
_SAME_CENTRE_VOXELS = 0.01


@dataclass(frozen=True)
class Outline:
    masks: Sequence[Path]
    """Drawn as one."""
    labels: Labels
    colour: str
    aligned: Case | None = None
    """As in `Pair`."""


@dataclass(frozen=True)
class Scene:
    image: Path | None
    outlines: Sequence[Outline]
    """The first one's class names are those that places use."""


def evaluated_scenes(models: Mapping[str, Sources]) -> tuple[dict[str, Scene], list[tuple[str, str]]]:
    """Each case's truth under the named models' predictions, as many as there are colours, and their legend."""
    first = next(iter(models.values()))
    colours = dict(zip(models, PREDICTION_COLOURS, strict=False))
    scenes = {}
    for case, pair in first.pairs.items():
        predicted = [
            Outline([models[name].pairs[case].prediction], models[name].labels.prediction, colour)
            for name, colour in colours.items()
        ]
        truth = Outline(pair.true_masks, first.labels.truth, TRUTH_COLOUR, pair.aligned)
        scenes[case] = Scene(pair.image, [truth, *predicted])
    return scenes, [("truth", TRUTH_COLOUR), *colours.items()]


def varied[Item](items: Iterable[Item], case_of: Callable[[Item], str]) -> list[Item]:
    """The first few, taking turns between cases so that one bad case cannot fill a gallery."""
    seen: dict[str, int] = defaultdict(int)

    def turns() -> Iterator[tuple[int, int, Item]]:
        for position, item in enumerate(items):
            yield seen[case_of(item)], position, item
            seen[case_of(item)] += 1

    chosen = heapq.nsmallest(CROPS_A_GALLERY, turns(), key=lambda turn: turn[:2])
    return [item for _, _, item in sorted(chosen, key=lambda turn: turn[1])]


def draw_places(groups: Sequence[Sequence[Place]], scenes: Mapping[str, Scene]) -> list[list[Crop]]:
    """The crops of each group. A case whose files have gone is left out."""
    by_case = defaultdict(list)
    for group in groups:
        for place in group:
            by_case[place.case].append(place)

    sizes = [0]

    def draw(case: str) -> dict[Place, Crop]:
        scene = scenes[case]
        voxels, grid, class_maps = _read_scene(scene)
        sizes.append(math.prod(grid.shape))
        crops: dict[Place, Crop] = {}
        for number, entry in enumerate(scene.outlines[0].labels.classes, 1):
            if places := [place for place in by_case[case] if place.label == entry.name]:
                outlines = [
                    (classes == number, outline.colour)
                    for classes, outline in zip(class_maps, scene.outlines, strict=True)
                ]
                lesions = [find_components(mask) for mask, _ in outlines]
                for place in places:
                    crops[place] = draw_crop(place, voxels, grid, outlines, _meant_lesion(place, grid, lesions))
        return crops

    # The first case shows whether the scans are so large that they must take turns.
    cases = list(by_case)
    done = list(successes(draw, cases[:1], []))
    done += successes(draw, cases[1:], [], workers=1 if max(sizes) > _LARGE_SCAN_VOXELS else 0)
    drawn = {place: crop for _, crops in done for place, crop in crops.items()}
    return [[drawn[place] for place in group if place in drawn] for group in groups]


def _meant_lesion(place: Place, grid: Grid, outlined: Sequence[Components]) -> Array | None:
    """The flat indices of the component, in any outline, that a place describes best."""
    if place.unit == "px":
        grid = grid.uncalibrated()
    centre = grid.world(grid.indices_at(place.centre))
    best, least_misfit = None, math.inf
    for components in outlined:
        distances = np.linalg.norm(grid.world(components.centres) - centre, axis=1)
        # A lesion of several parts has its centre on none. The size then tells its main part from a speck.
        size_misfits = np.abs(equivalent_diameters(components.voxels, grid) - place.diameter)
        misfits = np.where(distances < _SAME_CENTRE_VOXELS * grid.finest_spacing, 0, distances + size_misfits)
        # A mask that has been changed since may no longer hold the lesion.
        misfits[distances > place.diameter] = math.inf
        if components.count and misfits.min() < least_misfit:
            best, least_misfit = components.flat_indices[components.owners == misfits.argmin()], misfits.min()
    return best


def _read_scene(scene: Scene) -> tuple[Array, Grid, list[Array]]:
    """The voxels to show, their grid, and a class map for each outline. An image that has gone is shown as black."""
    image = None
    with suppress(InputError):
        image = read_image(scene.image) if scene.image else None
    masks = [read_masks(outline.masks, scene.image if image else None) for outline in scene.outlines]
    meeting = masks[1:] if scene.outlines[0].aligned else masks
    grid = common_grid([mask for parts in meeting for mask in parts], lambda: image, image.grid if image else None)
    class_maps = [
        joined_classes(grid, scene.outlines[0].masks[0], parts, outline.labels, outline.aligned)
        for outline, parts in zip(scene.outlines, masks, strict=True)
    ]
    if image and image.grid.matches(grid):
        return shown_voxels(image), grid, class_maps
    return np.broadcast_to(np.uint8(0), (1, *grid.shape)), grid, class_maps
