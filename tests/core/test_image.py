import numpy as np
from samples import AFFINE, ORIENTATIONS, reoriented

from speckseg import Image


def test_every_orientation_has_one_upright_form():
    image = Image(np.arange(60).reshape(3, 4, 5), AFFINE)
    for order, signs in ORIENTATIONS:
        other = reoriented(image, order, signs)
        assert np.array_equal(other.upright(), image.upright())
        assert other.grid.matches(image.grid)
        assert np.array_equal(other.like(image.upright()[0]).array, other.array)
