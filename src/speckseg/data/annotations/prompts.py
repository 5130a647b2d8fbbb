"""The boxes and points that a case's annotation holds in place of outlines."""

from dataclasses import dataclass

import numpy as np

from speckseg.data.annotations.files import read_sheet
from speckseg.data.annotations.sheet import Shape
from speckseg.data.cases import Case

type Point = tuple[int, int]


@dataclass(frozen=True)
class Prompt:
    """One lesion, as `Model.outline` takes it. Points are (row, column)."""

    class_name: str
    inside: tuple[Point, ...] = ()
    box: tuple[Point, Point] | None = None
    """Its first and its last pixel."""


def open_marks(case: Case) -> list[Shape]:
    """The case's boxes and points that lack an outline. A mask that was made since answers them all."""
    if case.prompt_file is None or case.mask not in (None, case.prompt_file):
        return []
    return read_sheet(case.prompt_file).prompts


def case_prompts(case: Case, shape: tuple[int, ...]) -> list[Prompt]:
    """What is marked on the case and not yet outlined. `shape` starts with its image's height and width."""
    if case.prompt_file is None or not open_marks(case):
        return []
    sheet = read_sheet(case.prompt_file)
    size = np.array(shape[:2])
    scale = size if sheet.is_relative else size / (sheet.size or size)
    prompts = []
    for mark in sheet.prompts:
        points = (mark.points[:, ::-1] * scale).round(2)
        if mark.kind == "box":
            first = np.floor(points.min(axis=0))
            points = np.array([first, np.maximum(first, np.ceil(points.max(axis=0)) - 1)])
        pixels = [(row, column) for row, column in np.clip(points, 0, size - 1).astype(int).tolist()]
        if mark.kind == "box":
            prompts.append(Prompt(mark.name, box=(pixels[0], pixels[1])))
        else:
            prompts.append(Prompt(mark.name, inside=tuple(pixels)))
    return prompts
