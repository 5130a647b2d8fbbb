"""From a person's clicks on one case to upright voxels, with whichever model is the latest."""

import threading
from contextlib import suppress

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.data.cases import Case
from speckseg.inference.outliner import Outliner
from speckseg.labelling.drafts import ProjectModel
from speckseg.labelling.marks import Clicks, Mark, flat_indices, points_of


class Clicker:
    def __init__(self, case: Case, image: Image) -> None:
        self._case = case
        self._whole_image = image
        self._lock = threading.Lock()
        self._prepared: tuple[ProjectModel | None, Image, Outliner] | None = None

    def prepare(self, model: ProjectModel | None) -> tuple[Image, Outliner]:
        """An image that the model cannot take is outlined without it. The failed draft names the cause."""
        with self._lock:
            if self._prepared is None or self._prepared[0] != model:
                self._prepared = None
                with suppress(InputError):
                    if model:
                        image = model.input_for(self._case, self._whole_image)
                        self._prepared = model, image, Outliner(image, model.loaded)
                self._prepared = self._prepared or (model, self._whole_image, Outliner(self._whole_image, None))
            return self._prepared[1:]

    def outline(self, model: ProjectModel | None, clicks: Clicks, start: Mark | None = None) -> Array:
        """Flat indices, ascending."""
        image, outliner = self.prepare(model)
        shape = image.grid.shape

        def stored(voxels: object) -> Array:
            return np.stack(image.stored_indices(np.array(voxels, int).reshape(-1, 3)), axis=1)

        start_mask = None
        if start:
            start_mask = np.zeros(image.space_shape, bool)
            start_mask[tuple(stored(points_of(start.voxels, shape)).T)] = True
        box = stored(clicks.box) if clicks.box else None
        outline = outliner.outline(stored(clicks.inside), stored(clicks.outside), box, start_mask)
        return flat_indices(image.upright_points(np.stack(outline.indices, axis=1)), shape)
