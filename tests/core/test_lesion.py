import numpy as np
import pytest
from samples import AFFINE, ball
from scipy import ndimage
from scipy.spatial.distance import pdist

from speckseg import Image
from speckseg.core.components import find_components
from speckseg.core.lesion import measure_lesions


def test_a_lesion_is_measured_in_the_world():
    mask = ball((50, 50, 50), (20, 25, 30), 13)
    image = Image(mask, AFFINE)
    (lesion,) = measure_lesions(find_components(image.upright()[0]), np.array([0.75]), image.grid, "a")
    assert lesion.centre == pytest.approx((10, 30, 75))
    assert (lesion.size, lesion.confidence, lesion.unit) == (1.5 * mask.sum(), 0.75, "mm")
    shell = np.argwhere(mask & ~ndimage.binary_erosion(mask))
    assert lesion.longest_diameter == pytest.approx(pdist(shell * [1, 1, 1.5]).max() + 1)
