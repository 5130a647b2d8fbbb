"""Match predicted components with true lesions. Each rule only says which pairs are linked."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from speckseg.core.arrays import Array
from speckseg.core.components import Components, label_voxels
from speckseg.core.grid import Grid
from speckseg.core.sorted_indices import is_among, positions_in
from speckseg.detection.matching import Matches, shared_voxels


@dataclass(frozen=True)
class Detection:
    """A protocol's rule for finding lesions. By default, any shared voxel finds one."""

    by_centre: bool = False
    """Whether a predicted centre must lie within the lesion's radius."""
    dilations: int = 0
    """How often the truth is dilated before its lesions are joined and matched."""
    dropped_up_to_mm3: float | None = None
    """True lesions up to this size, or --min-size, are not counted, while false alarms of any size are."""


ANY_OVERLAP = Detection()


@dataclass(frozen=True, eq=False)
class Matching(Matches):
    truth: Components
    predicted: Components

    @cached_property
    def dice(self) -> Array:
        """Of each true lesion against all the components linked with it."""
        shared = shared_voxels(self.truth, self.predicted)
        to_pair_number = np.array([self.predicted.count, 1])
        linked = is_among(shared @ to_pair_number, np.sort(self.links @ to_pair_number))
        overlap = np.bincount(shared[linked, 0], minlength=self.truth.count)
        lesions, components = self.links.T
        claimed = np.bincount(lesions, self.predicted.voxels[components], minlength=self.truth.count)
        return np.asarray(2 * overlap / (self.truth.voxels + claimed))


def centre_links(truth: Components, predicted: Components, grid: Grid) -> Array:
    """ADAM's rule: the predicted centre lies within the lesion's radius."""
    if not (truth.count and predicted.count):
        return np.empty((0, 2), int)
    centres = grid.world(truth.centres)
    reaches = np.linalg.norm(grid.world(truth.points) - centres[truth.owners], axis=1)
    radii = np.zeros(truth.count)
    np.maximum.at(radii, truth.owners, reaches + grid.finest_spacing / 2)
    near = KDTree(grid.world(predicted.centres)).query_ball_point(centres, radii)
    return np.array([(lesion, hit) for lesion, hits in enumerate(near) for hit in hits], int).reshape(-1, 2)


def brats_zones(truth: Components, dilations: int) -> tuple[Components, Components]:
    """BraTS's rule: the truth, dilated, and its lesions, joined where their dilations touch."""
    if not (truth.count and dilations):
        return truth, truth
    low = np.maximum(truth.points.min(axis=0) - dilations, 0)
    high = np.minimum(truth.points.max(axis=0) + dilations + 1, truth.shape)
    box = np.zeros(high - low, bool)
    box[tuple((truth.points - low).T)] = True
    grown = ndimage.binary_dilation(box, ndimage.generate_binary_structure(3, 2), dilations)
    grown_points = np.argwhere(grown) + low
    zones = label_voxels(truth.shape, np.ravel_multi_index(tuple(grown_points.T), truth.shape))
    owners = zones.owners[positions_in(zones.flat_indices, truth.flat_indices)]
    return zones, Components(truth.shape, truth.flat_indices, owners, zones.count)
