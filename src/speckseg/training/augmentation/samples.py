"""What is cut out of the cases: one patch, or a stack of them."""

from dataclasses import dataclass

import numpy as np

from speckseg.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Placement:
    """Where an oriented patch of this shape lies in its case. The other fields are the patch's."""

    shape: tuple[int, ...]
    axes: tuple[int, ...]
    flipped_axes: tuple[int, ...]
    to_case: Array

    def in_case(self, points: Array) -> Array:
        is_flipped = np.isin(range(3), self.flipped_axes)
        own = np.where(is_flipped, np.subtract(self.shape, 1) - points, points)[:, self.axes]
        return np.asarray((own @ self.to_case[:, :3].T + self.to_case[:, 3])[:, np.argsort(self.axes)])


@dataclass(eq=False)
class Patch:
    image: Array
    """(channels, depth, height, width), normalised."""
    cover: Array
    """(classes + 1, depth, height, width): how much of each voxel each class covers, and last how much is ignored."""
    axes: tuple[int, ...]
    """The working grid's axis behind each of its own. A 3D patch is cut and warped in a random plane."""
    flipped_axes: tuple[int, ...] = ()
    """Of the working grid. They take effect in `oriented`."""
    to_case: Array | None = None
    """(3, 4): the affine map from its own voxels to the case's, both along `axes`."""

    def placement(self) -> Placement:
        assert self.to_case is not None
        return Placement(self.oriented()[1].shape[1:], self.axes, self.flipped_axes, self.to_case)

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
