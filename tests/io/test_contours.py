import numpy as np
import pytest
from dicom_samples import AFFINE, box, rtstruct, save
from hypothesis import given
from hypothesis import strategies as st
from mask_samples import SHAPE, read_classes
from matplotlib.path import Path as Polygon

from speckseg import Image, InputError
from speckseg.io.contours import contour_voxels


def test_contours_by_edges_or_centres_with_holes_and_specks(tmp_path):
    outlines = {"edges": [box(2.5, 8.5, 3), box(4.5, 6.5, 3)], "centres": [box(3, 8, 5)], "speck": [box(12.1, 12.4, 7)]}
    expected = np.zeros(SHAPE, np.uint8)
    expected[3:9, 3:9, 3], expected[5:7, 5:7, 3], expected[3:9, 3:9, 5], expected[12, 12, 7] = 1, 0, 2, 3
    assert np.array_equal(read_classes([save(rtstruct(outlines), tmp_path / "rs.dcm")])[1][0], expected)
    for polygon, cause in [
        (box(3, 8, 3.5), "between the image's slices"),
        (box(3, 8, 40), "outside"),
        (box(60, 70, 3), "outside"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_classes([save(rtstruct({"a": [polygon]}), tmp_path / "rs.dcm")])


@given(st.integers(0, 10**6), st.integers(0, 2))
def test_contours_hold_the_voxel_centres_inside_them(seed, axis):
    random, grid = np.random.default_rng(seed), Image(np.zeros((20, 20, 20)), AFFINE).grid
    angles = np.sort(random.uniform(0, 2 * np.pi, 6) / 6 + np.arange(6) * np.pi / 3)
    corners = random.uniform(6, 14, 2) + random.uniform(3, 11, (6, 1)) * np.column_stack(
        [np.cos(angles), np.sin(angles)]
    )
    drawn = np.zeros(grid.shape, bool)
    drawn.ravel()[contour_voxels([grid.world(np.insert(corners, axis, 4, axis=1))], grid)] = True
    centres = np.argwhere(np.ones((20, 20)))
    inner, outer = (
        Polygon([*corners, corners[0]], closed=True).contains_points(centres, radius=r).reshape(20, 20)
        for r in (-0.1, 0.1)
    )
    assert drawn.sum() == drawn.take(4, axis).sum()
    assert (inner <= drawn.take(4, axis)).all()
    assert (drawn.take(4, axis) <= outer).all()
