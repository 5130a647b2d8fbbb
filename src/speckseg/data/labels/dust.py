"""A mask's lesions, as planning and training count them: the dust around a lesion is part of it."""

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.components import Components, find_components, surface
from speckseg.core.diameters import equivalent_diameters
from speckseg.core.grid import Grid

# A ball of 3 mm, the least that counts as a lesion in multiple sclerosis.
_DUST_BELOW_VOXELS = 14
_DUST_BELOW_MM3 = 14.0
_HOST_RATIO = 20


def whole_lesions(classes: Array, class_count: int, grid: Grid) -> list[Components]:
    """For each class, its lesions with their dust joined to them."""
    return [join_dust(find_components(classes == number), grid) for number in range(1, class_count + 1)]


def is_dust_beside(voxels: int, host_voxels: int, grid: Grid) -> bool:
    """By their sizes alone."""
    return bool(_are_specks(np.array(voxels), grid)) and host_voxels >= _HOST_RATIO * voxels


def _are_specks(voxels: Array, grid: Grid) -> Array:
    are_specks = voxels < _DUST_BELOW_VOXELS
    if grid.in_mm and grid.dims == 3:
        are_specks &= voxels * grid.voxel_size < _DUST_BELOW_MM3
    return are_specks


def join_dust(components: Components, grid: Grid) -> Components:
    """Join each speck to the nearest component of twenty times its size, if it lies within that one's diameter.

    Anything larger than a speck stays a lesion of its own, whatever it lies beside.
    """
    is_dust = _are_specks(components.voxels, grid)
    if not is_dust.any() or components.voxels.max() < _HOST_RATIO:
        return components
    from scipy.spatial import KDTree

    groups = np.arange(components.count)
    diameters = equivalent_diameters(components.voxels, grid)
    is_outer = surface(components.shape, components.flat_indices)
    # Large hosts are asked first, so that a small piece does not hide the lesion behind it.
    for least_voxels in (_HOST_RATIO * _DUST_BELOW_VOXELS, _HOST_RATIO):
        on_host = is_outer & (components.voxels >= least_voxels)[components.owners]
        specks = np.flatnonzero(is_dust)
        if not (on_host.any() and specks.size):
            continue
        tree = KDTree(grid.world(components.points[on_host]))
        distances, nearest = tree.query(grid.world(components.centres[specks]))
        hosts = components.owners[on_host][nearest]
        joins = (distances <= diameters[hosts]) & (components.voxels[hosts] >= _HOST_RATIO * components.voxels[specks])
        groups[specks[joins]] = hosts[joins]
        is_dust[specks[joins]] = False
    return components.regrouped(groups)
