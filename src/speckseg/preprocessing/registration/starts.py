"""Rough transforms from which to refine. A transform leads from the fixed image's space to the moving one's."""

import itertools
from collections.abc import Iterable

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from speckseg.core.arrays import Array
from speckseg.preprocessing.registration.sketch import View
from speckseg.preprocessing.registration.structure import Structure, correlations, merit
from speckseg.preprocessing.regridding import corners_of, mapped, translation

_LEAST_SHARED = 0.3
_TILTS_DEGREES = (-20, 0, 20)
_WIDE_TILTS_DEGREES = (-40, 40)
_TURNS_DEGREES = (-90, -60, 60, 90, 180)
_KEYPOINTS = 3000
_DISTINCT_MATCH_RATIO = 0.8
_KEYPOINT_TOLERANCE_PX = 4
_FEWEST_MATCHES = 6


def rotations(dims: int) -> list[Array]:
    """Spread over the ways in which a patient may lie, or a camera be held."""
    angles: list[tuple[int, ...]]
    if dims == 2:
        angles = [(turn, 0, 0) for turn in range(-170, 181, 10)]
    else:
        angles = list(itertools.product(_TILTS_DEGREES, repeat=3))
        angles += [angle for tilt in _WIDE_TILTS_DEGREES for angle in ((tilt, 0, 0), (0, tilt, 0), (0, 0, tilt))]
        angles += [(0, 0, turn) for turn in _TURNS_DEGREES]
    matrices = np.tile(np.eye(4), (len(angles), 1, 1))
    matrices[:, :3, :3] = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
    return list(matrices)


def best_shifts(fixed: View, moving: View, turns: Iterable[Array], count: int) -> list[Array]:
    """Try every shift after each of the turns, and keep the best few."""
    template = Structure.of(fixed)
    margin = np.floor((1 - _LEAST_SHARED) * (np.array(fixed.shape) - 1)).astype(int)
    corners = corners_of(moving.shape)
    found = []
    for turn in turns:
        reached = mapped(np.linalg.solve(turn @ fixed.affine, moving.affine), corners)
        depth, height, width = np.maximum(np.ptp(reached, axis=0).round() + 1, fixed.shape).astype(int).tolist()
        lattice = turn @ fixed.affine @ translation(reached.min(axis=0))
        field = Structure.of(moving.on_lattice(lattice, (depth, height, width))).padded(margin)
        correlation, shared = correlations(template, field)
        merits = np.where(shared >= _LEAST_SHARED, merit(correlation, shared), -1)
        offset = np.array(np.unravel_index(merits.argmax(), merits.shape)) - margin
        found.append((merits.max(), lattice @ translation(offset) @ np.linalg.inv(fixed.affine)))
    return [transform for _, transform in sorted(found, key=lambda pair: -pair[0])[:count]]


def keypoint_starts(fixed: View, moving: View) -> list[Array]:
    """For 2D images at any turn and zoom: the transform that SIFT's keypoints agree on, if there is one."""
    (fixed_points, fixed_looks), (moving_points, moving_looks) = _keypoints(fixed), _keypoints(moving)
    if min(len(fixed_points), len(moving_points)) < _FEWEST_MATCHES:
        return []
    candidates = cv2.BFMatcher().knnMatch(fixed_looks, moving_looks, k=2)
    matches = [best for best, second in candidates if best.distance < _DISTINCT_MATCH_RATIO * second.distance]
    if len(matches) < _FEWEST_MATCHES:
        return []
    similarity, agreeing = cv2.estimateAffinePartial2D(
        fixed_points[[match.queryIdx for match in matches]],
        moving_points[[match.trainIdx for match in matches]],
        ransacReprojThreshold=_KEYPOINT_TOLERANCE_PX * moving.step,
    )
    if np.count_nonzero(agreeing) < _FEWEST_MATCHES:
        return []
    transform = np.eye(4)
    transform[1:3, 1:] = similarity
    return [transform]


def _keypoints(view: View) -> tuple[Array, Array]:
    """Their places in the view's space, and their descriptors."""
    if not view.shown.any():
        return np.empty((0, 2)), np.empty(0)
    spread = 4 * np.abs(view.values[view.shown]).mean() or 1
    picture = (127.5 + 127.5 * np.tanh(view.values[0] / spread)).astype(np.uint8)
    keypoints, looks = cv2.SIFT.create(_KEYPOINTS).detectAndCompute(picture, view.shown[0].astype(np.uint8))
    indices = np.array([(0, *keypoint.pt[::-1]) for keypoint in keypoints]).reshape(-1, 3)
    return mapped(view.affine, indices)[:, 1:].astype(np.float32), looks
