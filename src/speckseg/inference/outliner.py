"""Outline lesion after lesion in one image, with a model or without."""

from dataclasses import dataclass

from speckseg.core.arrays import Array
from speckseg.core.boxes import whole_box
from speckseg.core.image import Image
from speckseg.inference.model import Model
from speckseg.inference.outlining.by_close_ups import outline_lesion
from speckseg.inference.outlining.by_contrast import Scene, outline_by_contrast
from speckseg.inference.outlining.reading import Points, read_prompts
from speckseg.preprocessing.working_grid import WorkingGrid


@dataclass(frozen=True, eq=False)
class Outline:
    class_index: int
    """From 0. Without a model it is always 0."""
    indices: tuple[Array, ...]
    """Of the lesion's voxels, along the space axes of the image's array."""


class Outliner:
    """It prepares the image once, so that each click is quick."""

    def __init__(self, image: Image, model: Model | None) -> None:
        self._image = image
        self._close_ups = model.close_ups(image) if model else None
        whole = WorkingGrid(whole_box(image.grid.shape), image.grid.shape, slice_axis=0)
        self._grid = self._close_ups.grid if self._close_ups else whole
        self._scene = Scene.of(image, self._grid.axes)

    def outline(
        self, inside: Points = (), outside: Points = (), box: Points | None = None, start: Array | None = None
    ) -> Outline:
        """The prompts are as for `Model.outline`."""
        prompts = read_prompts(self._image, self._grid, inside, outside, box, start)
        if self._close_ups:
            sketch = outline_lesion(self._close_ups, self._scene, prompts)
        else:
            sketch = outline_by_contrast(self._scene, prompts)
        return Outline(sketch.class_index, self._image.stored_indices(self._grid.upright_points(sketch.points)))
