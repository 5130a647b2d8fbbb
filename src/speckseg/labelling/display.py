"""An image as the page shows it: (slices, rows, columns), from the top left."""

import cv2
import numpy as np

from speckseg.core.arrays import Array, axes_with_first
from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.data.audit.intensities import looks_like_ct, sampled_intensities
from speckseg.labelling.marks import Region, Voxel

_SENT_AS_THEY_ARE = ("uint8", "int16", "uint16")
_SIDES = ("LR", "PA", "IS")
_CT_WINDOWS = {"Soft tissue": (-160, 240), "Lung": (-1350, 150), "Brain": (0, 80), "Bone": (-450, 1050)}
_HEADROOM = 0.25  # Bright lesions lie above the last percentile.


class Display:
    """A scan is shown as radiologists do: head and face up, and the patient's right on the left."""

    def __init__(self, image: Image) -> None:
        self.grid = grid = image.grid
        self._image = image
        self._is_flipped = grid.in_mm and not grid.is_planar and grid.uncalibrated_affine is None
        self._voxels = np.flip(image.upright(), (1, 2, 3)) if self._is_flipped else image.upright()
        self.type_name = image.array.dtype.name if image.array.dtype.name in _SENT_AS_THEY_ARE else "float32"

    def flat(self, ascending: Array) -> Array:
        """From upright flat indices to displayed ones, and back."""
        return np.prod(self.grid.shape) - 1 - ascending[::-1] if self._is_flipped else ascending

    def voxel(self, voxel: Voxel) -> Voxel:
        """From an upright voxel to the displayed one, and back."""
        depth, row, column = (np.subtract(self.grid.shape, 1) - voxel).tolist() if self._is_flipped else voxel
        return depth, row, column

    def region(self, region: Region) -> Region:
        if not self._is_flipped:
            return region
        past, first = np.subtract(self.grid.shape, region).tolist()
        return tuple(first), tuple(past)

    def sides(self) -> list[str] | None:
        """For each axis, the sides of the patient at its start and its end. None where the file does not tell."""
        affine = -self.grid.affine if self._is_flipped else self.grid.plane_affine
        if affine is None:
            return None
        nearest = [(int(np.abs(step).argmax()), step) for step in affine[:3, :3].T]
        return [_SIDES[axis] if step[axis] > 0 else _SIDES[axis][::-1] for axis, step in nearest]

    def windows(self) -> list[dict[str, tuple[float, float]]]:
        """For each channel, ranges of values that are worth showing. The first is the default."""
        windows: list[dict[str, tuple[float, float]]] = []
        for percentiles in sampled_intensities(self._image):
            low, _, high = percentiles.tolist()
            automatic = {"Automatic": (low, high + (_HEADROOM * (high - low) or 1))}
            if self.type_name == "uint8":
                windows.append({"As stored": (0, 255), "Stretched": (low, max(high, low + 1))})
            else:
                windows.append(automatic | _CT_WINDOWS if looks_like_ct(percentiles) else automatic)
        return windows

    def tile(self, channels: list[int], axis: int, index: int, top: int, left: int, side: int, step: int) -> Array:
        """(rows, columns, channels): a square of one slice, at most `side` wide, of every `step` voxels the mean."""
        if max(channels) >= len(self._voxels) or index >= self.grid.shape[axis]:
            raise InputError("The image has no such channel or slice.")
        planes = self._voxels.transpose(*(other + 1 for other in axes_with_first(axis)), 0)
        part = planes[index, top : top + side * step, left : left + side * step]
        if not part.size:
            raise InputError("This part lies outside the image.")
        if channels != list(range(len(self._voxels))):
            part = part[..., channels]
        part = np.ascontiguousarray(part, self.type_name)
        if step == 1:
            return part
        height, width = -(-np.array(part.shape[:2]) // step)
        padded = cv2.copyMakeBorder(part, 0, -part.shape[0] % step, 0, -part.shape[1] % step, cv2.BORDER_REPLICATE)
        return cv2.resize(padded, (width, height), interpolation=cv2.INTER_AREA).reshape(height, width, -1)
