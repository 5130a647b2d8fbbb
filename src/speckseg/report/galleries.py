"""Draw chosen places, reading each case's files once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from speckseg.datasets.alignment import common_grid
from speckseg.datasets.case_masks import joined_classes, read_masks
from speckseg.datasets.labels import Labels
from speckseg.errors import InputError
from speckseg.evaluation.folder import Sources
from speckseg.io.files import read_image
from speckseg.parallel import successes
from speckseg.report.crops import CROPS_A_GALLERY, PREDICTION_COLOURS, TRUTH_COLOUR, Place, draw_crop, shown_voxels
from speckseg.report.page import Crop

Item = TypeVar("Item")


@dataclass(frozen=True)
class Outline:
    masks: Sequence[Path]
    """Drawn as one."""
    labels: Labels
    colour: str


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
            Outline([models[name].pairs[case].prediction], models[name].reading.prediction, colour)
            for name, colour in colours.items()
        ]
        scenes[case] = Scene(pair.image, [Outline(pair.true_masks, first.reading.truth, TRUTH_COLOUR), *predicted])
    return scenes, [("truth", TRUTH_COLOUR), *colours.items()]


def varied(items: Iterable[Item], case_of: Callable[[Item], str]) -> list[Item]:
    """The first few, taking turns between cases so that one bad case cannot fill a gallery."""
    seen: dict[str, int] = defaultdict(int)
    turns = []
    for position, item in enumerate(items):
        turns.append((seen[case_of(item)], position, item))
        seen[case_of(item)] += 1
    chosen = sorted(turns, key=lambda turn: turn[:2])[:CROPS_A_GALLERY]
    return [item for _, _, item in sorted(chosen, key=lambda turn: turn[1])]


def draw_places(groups: Sequence[Sequence[Place]], scenes: Mapping[str, Scene]) -> list[list[Crop]]:
    """The crops of each group. A case whose files have gone is left out."""
    by_case = defaultdict(list)
    for group in groups:
        for place in group:
            by_case[place.case].append(place)

    def draw(case: str) -> dict[Place, Crop]:
        scene = scenes[case]
        image, image_path = None, None
        with suppress(InputError):
            image = read_image(scene.image) if scene.image else None
            image_path = scene.image
        masks = [read_masks(outline.masks, image_path) for outline in scene.outlines]
        grid = common_grid([mask for own in masks for mask in own], lambda: image)
        maps = [
            (joined_classes(grid, scene.outlines[0].masks[0], own, outline.labels), outline.colour)
            for outline, own in zip(scene.outlines, masks, strict=True)
        ]
        at_hand = image is not None and image.grid.matches(grid)
        voxels = shown_voxels(image) if image and at_hand else np.broadcast_to(np.uint8(0), (1, *grid.shape))
        crops: dict[Place, Crop] = {}
        for number, entry in enumerate(scene.outlines[0].labels.classes, 1):
            if places := [place for place in by_case[case] if place.label == entry.name]:
                outlines = [(classes == number, colour) for classes, colour in maps]
                crops |= {place: draw_crop(place, voxels, grid, outlines) for place in places}
        return crops

    drawn = {place: crop for _, crops in successes(draw, by_case, []) for place, crop in crops.items()}
    return [[drawn[place] for place in group if place in drawn] for group in groups]
