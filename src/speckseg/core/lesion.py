"""A predicted lesion."""

from dataclasses import dataclass, field

from speckseg.core.arrays import Array
from speckseg.core.boxes import Box
from speckseg.core.components import Components
from speckseg.core.diameters import longest_diameter
from speckseg.core.grid import Grid


@dataclass(frozen=True)
class LesionMeasures:
    """What the tables say of a lesion. Lengths are in `unit`: mm where the spacing is known, otherwise px."""

    label: str
    centre: tuple[float, float, float]
    """World (x, y, z) in RAS millimetres, or a 2D image's (column, row, 0)."""
    voxels: int
    size: float
    """Volume, or area in a 2D image."""
    longest_diameter: float
    confidence: float
    """The chance that it is a true lesion or, from a model without a calibration, its mean probability."""
    unit: str


@dataclass(frozen=True)
class Lesion(LesionMeasures):
    id: int
    """Within its result, from 1 for the most confident."""
    indices: tuple[Array, ...] = field(compare=False, repr=False)
    """Of its voxels in the result's mask, one array for each axis."""

    @property
    def box(self) -> Box:
        return tuple(slice(int(along.min()), int(along.max()) + 1) for along in self.indices)


def measure_lesions(components: Components, confidences: Array, grid: Grid, label: str) -> list[LesionMeasures]:
    ends = components.row_ends()
    centres = grid.position(components.centres).tolist()
    columns = ends.split(ends.points), components.voxels.tolist(), centres, confidences.tolist()
    return [
        LesionMeasures(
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
