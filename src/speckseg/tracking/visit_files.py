"""What other tools can open of a visit: its lesions under their lasting numbers, and its transform."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from speckseg.core.grid import FLAT_AFFINE, LPS_TO_RAS
from speckseg.core.image import Image
from speckseg.core.storage import write_text
from speckseg.io.files import write_image
from speckseg.tracking.history import Event
from speckseg.tracking.scans import Scan
from speckseg.tracking.series import Link


def write_numbered_mask(folder: Path, scan: Scan, image: Image, events: Sequence[Event]) -> None:
    """On the visit's own grid. Each voxel holds its lesion's number."""
    numbers = np.zeros(scan.grid.shape, np.uint16)
    for event in events:
        if event.scan is scan and event.outline and event.lesion.number:
            numbers[tuple(event.outline.points.T)] = event.lesion.number
    write_image(image.like(numbers), folder / f"{_stem(scan)}{'.png' if image.affine is None else '.nii.gz'}")


def write_transform(folder: Path, scan: Scan, link: Link) -> None:
    """For ITK: from a point of the earlier visit to this one, in LPS millimetres or a 2D image's columns and rows."""
    dims = 2 if scan.grid.is_planar else 3
    later, earlier = (
        FLAT_AFFINE if grid.is_planar else LPS_TO_RAS @ grid.affine for grid in (scan.grid, link.earlier.grid)
    )
    matrix = later @ link.registration.matrix @ np.linalg.inv(earlier)
    parameters = " ".join(f"{value:.9g}" for value in (*matrix[:dims, :dims].ravel(), *matrix[:dims, 3]))
    lines = [
        "#Insight Transform File V1.0",
        "#Transform 0",
        f"Transform: AffineTransform_double_{dims}_{dims}",
        f"Parameters: {parameters}",
        f"FixedParameters:{' 0' * dims}",
    ]
    write_text(folder / f"{_stem(scan)}.tfm", "\n".join(lines) + "\n")


def _stem(scan: Scan) -> str:
    return scan.visit.date.replace(":", "")
