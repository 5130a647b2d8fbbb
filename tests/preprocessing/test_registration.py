import numpy as np
import pytest
from anatomy_samples import centred, move, retina, scan
from scipy import ndimage

from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.preprocessing.registration import registering
from speckseg.preprocessing.registration.sketch import Sketch
from speckseg.preprocessing.registration.starts import rotations
from speckseg.preprocessing.regridding import mapped


def register(fixed, moving):
    return registering.register(Sketch.of(fixed), Sketch.of(moving))


def error_mm(fixed, moving, pose):
    tissue = np.argwhere(fixed.upright()[0] > 100)
    found = moving.grid.world(mapped(register(fixed, moving).matrix, tissue))
    return np.linalg.norm(found - mapped(pose, fixed.grid.world(tissue)), axis=1).mean()


@pytest.fixture
def few_rotations(monkeypatch):
    """Trying every turn on a hopeless pair takes seconds."""
    monkeypatch.setattr(registering, "rotations", lambda dims: [np.eye(4)])


def test_another_contrast_grid_and_place_is_found():
    pose = move((10, -8, 12), (300, -40, 25))
    moving, _ = scan(grid=centred((36, 40, 12), (1.6, 1.6, 3)), pose=pose, inverted=True, seed=1)
    assert error_mm(scan()[0], moving, pose) < 0.5


def test_a_patient_who_lies_on_the_side_is_found(monkeypatch):
    turns = rotations(3)[-5:]
    monkeypatch.setattr(registering, "rotations", lambda dims: turns)
    pose = move((0, 0, 90))
    grid = centred((20, 24, 18), (2.6, 2.6, 2.6))
    assert error_mm(scan(grid=grid)[0], scan(grid=grid, pose=pose, seed=1)[0], pose) < 0.5


def test_a_photograph_is_found_at_another_turn_and_zoom_behind_the_same_frame():
    matrix = register(retina()[0], retina(degrees=70, zoom=1.2, shift_px=(9, -14))[0]).matrix
    assert mapped(matrix, np.array([0, 79.5, 79.5])) == pytest.approx([0, 88.5, 65.5], abs=0.3)
    assert matrix[1:3, 1:3] == pytest.approx(1.2 * move((0, 0, 70))[:2, :2], abs=0.01)


@pytest.mark.usefixtures("few_rotations")
def test_tissue_that_has_moved_by_itself_is_followed():
    fixed, _ = retina()
    rows, columns = np.indices((160, 160))
    bent = ndimage.map_coordinates(fixed.array[..., 1], [rows + 4 * np.cos(columns / 160 * 2 * np.pi), columns])
    found = register(Image(bent), fixed)
    point = np.array([0, 80, 80])
    near, _ = found.near(point, np.ones(3))
    assert abs(mapped(near, point)[1] - 76) < 1.5
    there = mapped(near, point)
    assert mapped(found.inverse().near(there, np.ones(3))[0], there) == pytest.approx(point, abs=0.5)


@pytest.mark.usefixtures("few_rotations")
@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (lambda: scan(patient=1)[0], "of their detail coincides"),
        (lambda: Image(np.zeros((9, 9, 9)), np.eye(4)), "blank"),
        (lambda: Image(scan()[0].array[::-1], centred()[1]), "mirror image"),
        (lambda: retina()[0], "a volume and the other a 2D image"),
    ],
)
def test_what_does_not_match_is_refused(other, cause):
    with pytest.raises(InputError, match=cause):
        register(scan()[0], other())


@pytest.mark.usefixtures("few_rotations")
def test_another_eye_behind_the_same_frame_is_refused():
    with pytest.raises(InputError, match="of their detail coincides"):
        register(retina()[0], retina(eye=1)[0])
