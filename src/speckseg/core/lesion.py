"""A predicted lesion."""

from dataclasses import dataclass

from speckseg.core.arrays import Array
from speckseg.core.components import Components
from speckseg.core.diameters import longest_diameter
from speckseg.core.grid import Grid


@dataclass(frozen=True)
class Lesion:
    """A predicted lesion. Lengths are in `unit`: mm where the spacing is known, otherwise px."""

    label: str
    centre: tuple[float, float, float]
    """World (x, y, z) in RAS millimetres, or a picture's (column, row, 0)."""
    voxels: int
    size: float
    """Volume, or area in a picture."""
    longest_diameter: float
    confidence: float
    """The chance that it is a true lesion or, from a model without a calibration, its mean probability."""
    unit: str


def measure_lesions(components: Components, confidences: Array, grid: Grid, label: str) -> list[Lesion]:
    ends = components.row_ends()
    centres = grid.position(components.centres).tolist()
    columns = ends.split(ends.points), components.voxels.tolist(), centres, confidences.tolist()
    return [
        Lesion(
            label=label,
            centre=(centre[0], centre[1], centre[2]),
            voxels=voxels,
            size=voxels * grid.voxel_size,
            longest_diameter=longest_diameter(points, grid),
            confidence=confidence,
            unit=grid.unit,
        )
        for points, voxels, centre, confidence in zip(*columns, strict=True)
    ]
