import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from speckseg.core.grid import Grid
from speckseg.labelling.drawing import polygon_voxels, stroke_voxels
from speckseg.labelling.marks import Mark, points_of

GRID = Grid((9, 12, 14), np.diag([3.0, 1, 1, 1]), in_mm=True)
PLACES = st.tuples(st.floats(-5, 20), st.floats(-5, 20))


@given(st.lists(PLACES, min_size=1, max_size=4), st.floats(0, 6))
def test_a_stroke_covers_what_lies_within_its_radius_in_millimetres(points, radius):
    points = np.array(points)
    covered = points_of(stroke_voxels(GRID, 1, 4, points, radius), GRID.shape)
    assert (covered[:, 1] == 4).all()
    line = np.concatenate(
        [np.linspace(start, end, 400) for start, end in zip(points, [*points[1:], points[-1]], strict=True)]
    )
    centres = np.moveaxis(np.indices((9, 14)), 0, -1) + 0.5
    distances = np.linalg.norm((centres[:, :, None] - line) * (3, 1), axis=-1).min(axis=-1)
    is_covered = np.zeros((9, 14), bool)
    is_covered[covered[:, 0], covered[:, 2]] = True
    assert is_covered[distances < radius - 1e-6].all()
    assert not is_covered[distances > max(radius, 1.6) + 0.2].any()


def test_a_polygon_holds_the_pixels_whose_centres_it_encloses():
    corners = np.array([(1.2, 2.2), (1.2, 30), (3.8, 30), (3.8, 2.2)])
    expected = np.zeros(GRID.shape, bool)
    expected[1:4, 2:, 5] = True
    assert polygon_voxels(GRID, 2, 5, corners).tolist() == np.flatnonzero(expected).tolist()


@given(st.sets(st.integers(0, 60), min_size=1), st.sets(st.integers(0, 60)))
def test_a_mark_keeps_its_voxels(own, other):
    mark = Mark.of(np.array(sorted(own)), class_number=1, state="accepted", origin="drawing")
    assert mark.voxels.tolist() == sorted(own)
    assert mark.overlaps(np.array(sorted(other), int)) == bool(own & other)
    assert mark.key == Mark.model_validate_json(mark.model_dump_json()).key != mark.but(class_number=2).key
