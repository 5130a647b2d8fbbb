"""From pixels to polygons along their edges, which enclose exactly those pixels' centres and area."""

from collections.abc import Iterator

import cv2
import numpy as np

from speckseg.core.arrays import Array

_TOP, _RIGHT, _BOTTOM, _LEFT = range(4)
_OUTWARDS = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])
_END_CORNERS = np.array([(-0.5, 0.5), (0.5, 0.5), (0.5, -0.5), (-0.5, -0.5)])
"""Where each side of a pixel ends, clockwise."""


def traced_polygons(inside: Array) -> Iterator[Array]:
    """The (row, column) corners of each piece, whose pixels join by their sides.

    A slit of no width leads to each hole. Readers disagree on what a polygon inside another means, but not on this.
    """
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(inside, np.uint8))
    padded = np.pad(inside[top : top + height, left : left + width].astype(bool), 1)
    walls = np.stack([padded & ~np.roll(padded, -step, (0, 1)) for step in _OUTWARDS], axis=-1)
    _cut_slits(padded, walls)
    edges = np.argwhere(walls)
    following = _following(edges, walls)
    corners = edges[:, :2] + _END_CORNERS[edges[:, 2]] + (top - 1, left - 1)
    turns = edges[following, 2] != edges[:, 2]
    for loop in _loops(following.tolist()):
        yield corners[loop][turns[loop]]


def _cut_slits(inside: Array, walls: Array) -> None:
    """Upwards from each hole's first corner, to the outside or to another hole."""
    count, gaps, boxes, _ = cv2.connectedComponentsWithStats((~inside).view(np.uint8), connectivity=8)
    for number in set(range(1, count)) - {gaps[0, 0]}:
        left, row, width = boxes[number, :3]
        column = left + np.argmax(gaps[row, left : left + width] == number)
        while inside[row - 1, column - 1] and inside[row - 1, column]:
            row -= 1
            walls[row, column - 1, _RIGHT] = walls[row, column, _LEFT] = True


def _following(edges: Array, walls: Array) -> Array:
    """The index of the edge after each: round its own pixel, or else straight on, or else round the corner."""
    pixels, sides = edges[:, :2], edges[:, 2]
    next_sides = (sides + 1) % 4
    ahead = pixels + _OUTWARDS[next_sides]
    choices = [(pixels, next_sides), (ahead, sides), (ahead + _OUTWARDS[sides], (sides - 1) % 4)]
    flat = [np.ravel_multi_index((*places.T, side), walls.shape) for places, side in choices]
    chosen = np.select([walls.ravel()[indices] for indices in flat], flat)
    return np.searchsorted(np.flatnonzero(walls), chosen)


def _loops(following: list[int]) -> Iterator[list[int]]:
    visited = bytearray(len(following))
    for start in range(len(following)):
        loop = []
        edge = start
        while not visited[edge]:
            visited[edge] = True
            loop.append(edge)
            edge = following[edge]
        if loop:
            yield loop
