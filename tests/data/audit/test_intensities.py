import numpy as np
import pytest

from speckseg import Image
from speckseg.data.audit.intensities import sampled_intensities


@pytest.mark.parametrize("count", [1, 2, 7, 200, 901])
@pytest.mark.parametrize(("shape", "affine"), [((30, 40, 3), None), ((10, 11, 12, 2), np.eye(4))])
def test_the_percentiles_equal_numpys(shape, affine, count):
    image = Image(np.random.default_rng(count).normal(size=shape).astype(np.float32), affine)
    values = image.upright().reshape(image.channels, -1)[:, :count]
    expected = np.percentile(values, [0.5, 50, 99.5], axis=1).T
    np.testing.assert_array_equal(sampled_intensities(image, np.arange(count)), expected, strict=True)
