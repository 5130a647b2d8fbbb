import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from speckseg.io.tracing import traced_polygons


@given(st.integers(0, 10**6), st.floats(0, 1))
def test_one_polygon_for_each_piece_holds_its_pixels_and_their_area(seed, share):
    inside = np.random.default_rng(seed).random((9, 11)) < share
    polygons = [polygon.astype(np.float32) for polygon in traced_polygons(inside)]
    assert len(polygons) == ndimage.label(inside)[1]
    assert sum(map(cv2.contourArea, polygons)) == inside.sum()
    covers = [sum(cv2.pointPolygonTest(one, pixel, False) > 0 for one in polygons) for pixel in np.ndindex(9, 11)]
    assert covers == inside.ravel().tolist()
