"""Tell real merges and splits from those that another grid or another hand would bring about."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from speckseg.core.arrays import Array
from speckseg.data.labels.dust import is_dust_beside
from speckseg.tracking.growth import Growth
from speckseg.tracking.matching import Family, nearest_owners
from speckseg.tracking.scans import Outline
from speckseg.tracking.series import Series

_NARROW_GAP_VOXELS = 2.9
"""Between centres, so one empty voxel."""
_THIN_NECK_FACES = 3
_THIN_NECK_SHARE = 0.5
"""Of a cross-section of the part that hangs on it."""


def settled(family: Family, series: Series, min_size: float) -> list[Family]:
    """The family without its crumbs or, if only a thin neck has come or gone, one family for each earlier lesion."""
    if family.overlaps.shape == (1, 1):
        return [family]
    if Growth.between(series, family.earlier, family.later).trend == "stable" and (parts := _as_before(family)):
        return [Family([old], [part], np.ones((1, 1))) for old, part in zip(family.earlier, parts, strict=True)]
    return [_with_crumbs_joined(family, min_size)]


def is_crumb(outline: Outline, host: Outline, min_size: float) -> bool:
    """Too small for its coming or going to be a merge or a split."""
    return not outline.reaches(min_size) or is_dust_beside(len(outline.points), len(host.points), host.scan.grid)


def _as_before(family: Family) -> list[Outline] | None:
    """The later voxels shared out among the earlier lesions. None if the difference is more than a thin neck."""
    coarsest_side = max(map(_longest_side, [family.later[0], *(each.outline for each in family.earlier)]))
    # A strand that falls between two thick slices leaves a wide gap within them too.
    scales = np.array(family.later[0].scan.grid.spacing) / coarsest_side
    olds, news = [each.points * scales for each in family.earlier], [each.points * scales for each in family.later]
    if not (_nearly_touch(olds) and _nearly_touch(news)):
        return None
    old_owners = [nearest_owners(points, olds) for points in news]
    divisions = list(zip(family.later, old_owners, strict=True))
    for old, points in zip(family.earlier, olds, strict=True):
        divisions.append((old.outline, nearest_owners(points, news)))
    if not all(_has_thin_necks(outline, owners, coarsest_side) for outline, owners in divisions):
        return None
    points = np.concatenate([each.points for each in family.later])
    owners = np.concatenate(old_owners)
    parts = [Outline(family.later[0].scan, points[owners == index]) for index in range(len(olds))]
    return parts if all(len(part.points) for part in parts) else None


def _nearly_touch(parts: Sequence[Array]) -> bool:
    """Whether each part but the first has another close by."""
    for index, part in enumerate(parts[1:], 1):
        others = np.concatenate([*parts[:index], *parts[index + 1 :]])
        is_near = (others > part.min(axis=0) - _NARROW_GAP_VOXELS) & (others < part.max(axis=0) + _NARROW_GAP_VOXELS)
        gaps, _ = KDTree(part).query(others[is_near.all(axis=1)], distance_upper_bound=_NARROW_GAP_VOXELS)
        if not np.isfinite(gaps).any():
            return False
    return True


def _has_thin_necks(outline: Outline, owners: Array, coarsest_side: float) -> bool:
    """Whether few faces are cut by sharing out the outline's voxels among these owners."""
    points = outline.points - outline.points.min(axis=0)
    numbers = np.zeros(points.max(axis=0) + 1, np.int16)
    numbers[tuple(points.T)] = owners + 1
    voxels = np.bincount(owners + 1)
    faces = np.zeros_like(voxels)
    for axis in range(3):
        along = np.moveaxis(numbers, axis, 0)
        is_cut = (along[1:] != along[:-1]) & (along[1:] > 0) & (along[:-1] > 0)
        faces += np.bincount(np.append(along[1:][is_cut], along[:-1][is_cut]), minlength=len(voxels))
    cross_sections = voxels ** (1 - 1 / outline.scan.grid.dims)
    thin_faces = np.maximum(_THIN_NECK_FACES, _THIN_NECK_SHARE * cross_sections)
    # Thick slices miss necks that are wide for thin ones.
    return bool((faces <= thin_faces * coarsest_side / _longest_side(outline)).all())


def _longest_side(outline: Outline) -> float:
    return max(outline.scan.grid.spacing[-outline.scan.grid.dims :])


def _with_crumbs_joined(family: Family, min_size: float) -> Family:
    """A crumb counts with the largest later lesion that comes from the same earlier one."""
    later = list(family.later)
    overlaps = family.overlaps.copy()
    for index in reversed(range(1, len(later))):
        parents = overlaps[:, index] > 0
        hosts = np.flatnonzero((overlaps[parents, :index] > 0).all(axis=0))
        if len(hosts) and is_crumb(later[index], later[hosts[0]], min_size):
            crumb = later.pop(index)
            later[hosts[0]] = Outline(crumb.scan, np.concatenate([later[hosts[0]].points, crumb.points]))
            overlaps[:, hosts[0]] += overlaps[:, index]
            overlaps = np.delete(overlaps, index, axis=1)
    return Family(family.earlier, later, overlaps)
