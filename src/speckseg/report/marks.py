"""What is drawn over a view: text, scale bars, arrows and numbers. A canvas is (height, width, BGR)."""

import base64
import math
from collections.abc import Sequence

import cv2
import numpy as np

from speckseg.core.arrays import Array

type Point = tuple[int, int]
"""A canvas's column and row."""

_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 80, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)
_DIRECTIONS = np.array([(1, -1), (-1, -1), (1, 1), (-1, 1), (1, 0), (-1, 0), (0, -1), (0, 1)])
_UNIT_DIRECTIONS = _DIRECTIONS / np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True)
_ARROW_PX, _ARROW_GAP_PX = 34, 5
_LEADERS_PX = (20, 38, 60)
_LABEL_HALF_PX = 15
_MARGIN_PX = 10
_LABEL_WEIGHT = 20
"""Covering another number is this much worse than covering a lesion."""


def data_uri(canvas: Array) -> str:
    """As JPEG, which a PDF takes over as it is."""
    return "data:image/jpeg;base64," + base64.b64encode(cv2.imencode(".jpg", canvas, _JPEG)[1].tobytes()).decode()


def blue_green_red(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour.removeprefix("#"))[::-1])


def write_label(canvas: Array, text: str, centre: Point, scale: float = 0.6) -> None:
    """White on black, to be legible on any image."""
    (width, height), _ = cv2.getTextSize(text, _FONT, scale, 1)
    left, bottom = centre[0] - width // 2, centre[1] + height // 2
    cv2.rectangle(canvas, (left - 2, bottom - height), (left + width + 2, bottom + 2), _BLACK, cv2.FILLED)
    cv2.putText(canvas, text, (left, bottom - 1), _FONT, scale, _WHITE, 1, cv2.LINE_AA)


def draw_scale_bar(canvas: Array, length_per_px: float, unit: str, scale: float = 0.6) -> None:
    """In the lower left corner, of the longest round length within a third of the width."""
    height, width = canvas.shape[:2]
    most = length_per_px * width / 3
    power = 10.0 ** math.floor(math.log10(most))
    length = max(step * power for step in (1, 2, 5) if step == 1 or step * power <= most)
    right, row = _MARGIN_PX + round(length / length_per_px) - 1, height - _MARGIN_PX
    cv2.rectangle(canvas, (_MARGIN_PX - 1, row - 2), (right + 1, row + 2), _BLACK, cv2.FILLED)
    cv2.rectangle(canvas, (_MARGIN_PX, row - 1), (right, row + 1), _WHITE, cv2.FILLED)
    text = f"{length:g} {unit}"
    (text_width, text_height), _ = cv2.getTextSize(text, _FONT, scale, 1)
    write_label(canvas, text, (_MARGIN_PX + 1 + text_width // 2, row - 5 - text_height // 2), scale)


def draw_arrow(canvas: Array, meant: Array, occupied: Array) -> None:
    """Point at the mask `meant`, from the side where least is `occupied`."""
    if not meant.any():
        return
    tip, tail = _free_side(meant, occupied, [_ARROW_PX], _ARROW_GAP_PX)
    for colour, thickness in ((_BLACK, 5), (_WHITE, 2)):
        cv2.arrowedLine(canvas, tail, tip, colour, thickness, cv2.LINE_AA, tipLength=0.35)


def draw_numbers(canvas: Array, numbers: Array, most: int) -> None:
    """Label the lowest numbers of a map in which 0 is the background."""
    occupied = (numbers > 0).astype(np.uint8)
    occupied[-5 * _MARGIN_PX :, : numbers.shape[1] // 3] = _LABEL_WEIGHT  # The scale bar.
    labels = {}
    for number in np.unique(numbers[numbers > 0])[:most].tolist():
        tip, labels[number] = _free_side(numbers == number, occupied, _LEADERS_PX, 2)
        occupied[_around(labels[number])] = _LABEL_WEIGHT
        cv2.line(canvas, tip, labels[number], _WHITE, 1, cv2.LINE_AA)
    for number, centre in labels.items():
        write_label(canvas, f"{number:.0f}", centre)


def _free_side(mask: Array, occupied: Array, distances_px: Sequence[int], gap_px: int) -> tuple[Point, Point]:
    """A point just off the mask, and one farther out that is on the canvas and covers least."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outline = np.concatenate(contours)[:, 0]
    extremes = outline[(outline @ _UNIT_DIRECTIONS.T).argmax(axis=0)]
    limits = np.array(mask.shape[::-1]) - 1
    best = (math.inf, (0, 0), (0, 0))
    for distance in distances_px:
        wanted = extremes + distance * _UNIT_DIRECTIONS
        tails = wanted.clip(_MARGIN_PX, limits - _MARGIN_PX)
        tips = (extremes + gap_px * _UNIT_DIRECTIONS).clip(0, limits)
        pushed_px = np.abs(tails - wanted).sum(axis=1)
        for tip, tail, pushed in zip(tips.astype(int).tolist(), tails.astype(int).tolist(), pushed_px, strict=True):
            cost = int(occupied[_around(tail)].sum()) + 100 * pushed + distance
            if cost < best[0]:
                best = (cost, tuple(tip), tuple(tail))
        if best[0] <= distance:
            break
    return best[1:]


def _around(point: Point) -> tuple[slice, ...]:
    return tuple(slice(max(0, along - _LABEL_HALF_PX), along + _LABEL_HALF_PX) for along in point[::-1])
