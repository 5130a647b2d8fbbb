"""What the transforms change: one patch, or a stack of them."""

from dataclasses import dataclass

import numpy as np

from speckseg.core.arrays import Array


@dataclass(eq=False)
class Patch:
    image: Array
    """(channels, depth, height, width), normalised."""
    cover: Array
    """(classes + 1, depth, height, width): how much of each voxel each class covers, and last how much is ignored."""
    axes: tuple[int, ...]
    """The working grid's axis behind each of its own. A 3D patch is cut and warped in a random plane."""
    flipped_axes: tuple[int, ...] = ()
    """Of the working grid. They take effect in `oriented`, so that the transforms see contiguous planes."""

    def oriented(self) -> tuple[Array, Array]:
        """Views of the image and the cover along the working grid's axes, flipped."""
        order = (0, *(np.argsort(self.axes) + 1))
        flips = tuple(axis + 1 for axis in self.flipped_axes)
        return np.flip(self.image.transpose(order), flips), np.flip(self.cover.transpose(order), flips)


@dataclass(frozen=True, eq=False)
class Stack:
    """The patches of one batch, as the network takes them: (batch, channels, *space)."""

    images: Array
    covers: Array
