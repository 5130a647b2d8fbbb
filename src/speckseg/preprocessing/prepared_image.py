"""An image as a network takes it: cropped, resampled and normalised."""

import numpy as np

from speckseg.config.preprocessing import PreprocessingConfig
from speckseg.core.arrays import Array, Shape
from speckseg.core.boxes import whole_box
from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.preprocessing.framing import Framing
from speckseg.preprocessing.normalisation import apply_window, standardise, whole_image_levels, without_strays
from speckseg.preprocessing.resampling import resize
from speckseg.preprocessing.tissue import find_tissue, finite, finite_channels
from speckseg.preprocessing.working_grid import WorkingGrid


class PreparedImage:
    """An image that is cropped to its tissue and rid of stray voxels, ready to be resampled and normalised."""

    def __init__(self, image: Image, config: PreprocessingConfig, whole: bool = False) -> None:
        """With `whole` it keeps its surround, at the scale that the tissue would have by itself."""
        channels = _conformed_channels(image, config)
        tissue = find_tissue(channels, config.surround, config.crop)
        self.grid = WorkingGrid.of(image.grid, tissue.box, config)
        if whole:
            self.grid = self.grid.widened(whole_box(image.grid.shape))
        self._config = config
        self._levels = tissue.levels
        self._channels = [
            without_strays(channel[self.grid.box], centre, config.stray_deviations * deviation)
            for channel, (centre, deviation) in zip(channels, tissue.levels, strict=True)
        ]

    def voxels(self, shape: Shape | None = None) -> Array:
        """The normalised float32 array (channels, depth, height, width), on the working grid or in another shape."""
        shape = shape or self.grid.shape
        prepared = np.empty((len(self._channels), *shape), np.float32)
        for index, target in enumerate(prepared):
            resize(self._channels[index].transpose(self.grid.axes), shape, out=target)
            self._normalise(target, index, whole=target)
        return prepared

    def close_up(self, framing: Framing) -> Array:
        """Likewise, cut from the image at its full resolution."""
        prepared = np.stack([framing.fill(each.transpose(self.grid.axes)[framing.source]) for each in self._channels])
        for index, channel in enumerate(prepared):
            self._normalise(channel[framing.target], index, whole=self._channels[index])
        return prepared

    def _normalise(self, voxels: Array, index: int, whole: Array) -> None:
        if window := self._config.windows[index]:
            apply_window(voxels, *window)
        elif self._config.normalisation == "tissue":
            standardise(voxels, *self._levels[index])
        else:
            standardise(voxels, *whole_image_levels(whole))


def _conformed_channels(image: Image, config: PreprocessingConfig) -> list[Array]:
    if image.grid.dims != config.image_dims:
        hint = " A volume needs speckseg.Image(array, affine)." if image.affine is None else ""
        raise InputError(
            f"The image is {image.grid.dims}D ({image.grid}), and the model is {config.image_dims}D.{hint}"
        )
    if image.channels == config.channels:
        return finite_channels(image)
    voxels = image.upright()
    if image.affine is None and {image.channels, config.channels} == {1, 3}:  # Grey and colour images mix.
        grey = voxels[0] if image.channels == 1 else voxels.mean(axis=0, dtype=np.float32)
        return [finite(grey)] * config.channels
    raise InputError(f"The image has {image.channels} channel(s), and the model takes {config.channels}.")
