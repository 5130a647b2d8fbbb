"""Which earlier lesions are which later ones: by overlap, and the rest by distance."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from speckseg.core.arrays import Array
from speckseg.core.graph import linked_groups
from speckseg.tracking.scans import Outline
from speckseg.tracking.series import Carried

_ON_VOXELS, _BESIDE_VOXELS = 0.55, 1.25
_LEAST_OVERLAP = 0.3
_REACH_VOXELS = 1.5
_REACH_DOUBTS = 3

type _Links = dict[tuple[int, int], int]
"""By the positions of an earlier and a later lesion, how many voxels they share."""


@dataclass(frozen=True, eq=False)
class Family:
    """Lesions of two visits that belong together, each side from its largest."""

    earlier: Sequence[Carried]
    later: Sequence[Outline]
    overlaps: Array
    """(earlier, later): how many voxels each pair shares, and 0 where they are not linked."""


def families(earlier: Sequence[Carried], later: Sequence[Outline]) -> list[Family]:
    """A lesion without a partner is in none."""
    links = _links(earlier, later)
    if not links:
        return []
    groups = linked_groups(len(earlier) + len(later), [(old, len(earlier) + new) for old, new in links])
    pairs_by_group = defaultdict(list)
    for old, new in links:
        pairs_by_group[groups[old]].append((old, new))
    found = []
    for pairs in pairs_by_group.values():
        olds = sorted({old for old, _ in pairs}, key=lambda old: (-earlier[old].size, old))
        news = sorted({new for _, new in pairs}, key=lambda new: (-later[new].size, new))
        overlaps = np.array([[links.get((old, new), 0) for new in news] for old in olds])
        found.append(Family([earlier[old] for old in olds], [later[new] for new in news], overlaps))
    return found


def _coarser_voxel(earlier: Sequence[Carried]) -> Array:
    """The sides of the coarsest voxel of all the scans, in voxels of the later one."""
    return np.asarray(np.max([np.linalg.norm(each.matrix[:3, :3], axis=1) for each in earlier], axis=0).clip(1))


def nearest_owners(points: Array, parts: Sequence[Array], within: float = np.inf) -> Array:
    """For each point, the part that comes nearest, or -1 if none is within reach."""
    owners = np.append(_owners(parts), -1)
    tree = KDTree(np.concatenate(parts), balanced_tree=False)
    # A reach holds along each axis, as a voxel is a box.
    _, nearest = tree.query(points, p=2 if within == np.inf else np.inf, distance_upper_bound=within)
    return np.asarray(owners[nearest])


def _owners(parts: Sequence[Array]) -> Array:
    return np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def _links(earlier: Sequence[Carried], later: Sequence[Outline]) -> _Links:
    """The looser rules see only the lesions that are left, so that a mere neighbour makes no merge or split."""
    links: _Links = {}
    for rule in (partial(_by_overlap, within=_ON_VOXELS), partial(_by_overlap, within=_BESIDE_VOXELS), _by_distance):
        olds = sorted(set(range(len(earlier))) - {old for old, _ in links})
        news = sorted(set(range(len(later))) - {new for _, new in links})
        if olds and news:
            found = rule([earlier[old] for old in olds], [later[new] for new in news])
            links |= {(olds[old], news[new]): voxels for (old, new), voxels in found.items()}
    return links


def _by_overlap(earlier: Sequence[Carried], later: Sequence[Outline], within: float) -> _Links:
    """Each voxel votes for the nearest lesion of the other visit within reach. Enough of a lesion's votes link."""
    voxel = _coarser_voxel(earlier)
    olds, news = [each.points / voxel for each in earlier], [each.points / voxel for each in later]
    links: _Links = defaultdict(int)
    for voters, others in ((olds, news), (news, olds)):
        chosen = nearest_owners(np.concatenate(voters), others, within)
        ballots, counts = np.unique((_owners(voters) * len(others) + chosen)[chosen >= 0], return_counts=True)
        for ballot, count in zip(ballots.tolist(), counts.tolist(), strict=True):
            voter, other = divmod(ballot, len(others))
            if count >= _LEAST_OVERLAP * len(voters[voter]):
                links[(voter, other) if voters is olds else (other, voter)] += count
    return links


def _by_distance(earlier: Sequence[Carried], later: Sequence[Outline]) -> _Links:
    """One to one, where they lie closer than their size and the registration's doubt."""
    grid = later[0].scan.grid
    voxel_side = (_coarser_voxel(earlier) * grid.spacing)[-grid.dims :].mean()
    old_centres = np.array([each.points.mean(axis=0) for each in earlier]) * grid.spacing
    distances = cdist(old_centres, np.array([each.centre for each in later]) * grid.spacing)
    old_diameters = [each.outline.diameter * each.zoom for each in earlier]
    radii = np.maximum.outer(old_diameters, [each.diameter for each in later]) / 2
    doubts = np.array([each.doubt for each in earlier])
    costs = distances / (radii + _REACH_VOXELS * voxel_side + _REACH_DOUBTS * doubts[:, None])
    pairs = zip(*linear_sum_assignment(np.minimum(costs, 1)), strict=True)
    return {(int(old), int(new)): 1 for old, new in pairs if costs[old, new] < 1}
