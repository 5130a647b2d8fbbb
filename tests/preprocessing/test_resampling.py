import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from speckseg.preprocessing.resampling import resize


@given(st.integers(1, 20), st.integers(1, 20))
def test_resizing_along_the_depth_is_resizing_along_any_other_axis(old, new):
    stack = np.random.default_rng(0).random((old, 1, 5), np.float32)
    expected = cv2.resize(stack[:, 0], (5, new), interpolation=cv2.INTER_AREA if new <= old else cv2.INTER_LINEAR)
    assert np.allclose(resize(stack, (new, 1, 5))[:, 0], expected, atol=1e-4)
