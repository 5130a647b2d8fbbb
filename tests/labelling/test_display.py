import numpy as np
import pytest
from labelling_samples import APPROVE, Tab, opened
from samples import AFFINE, ORIENTATIONS, reoriented

from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.io.files import read_image, write_image
from speckseg.labelling.display import Display


def whole_slice(display, axis, index, step=1):
    return display.tile([0], axis, index, 0, 0, 512, step)[..., 0]


def test_a_stroke_lands_on_the_voxel_that_is_shown_in_all_48_orientations(tmp_path):
    scan = Image(np.arange(5 * 6 * 7, dtype=np.int16).reshape(5, 6, 7), AFFINE)
    for number, orientation in enumerate(ORIENTATIONS):
        write_image(reoriented(scan, *orientation), tmp_path / f"images/{number:02d}.nii")
    painted = set()
    with opened(tmp_path) as project:
        for number in range(48):
            tab = Tab(project, number)
            shown = set()
            for axis, (row, column) in enumerate([(0, 3), (4, 1), (2, 5)]):
                shown.add(int(whole_slice(tab.case.display, axis, 1)[row, column]))
                tab.dab(row, column, radius=0, axis=axis, index=1)
            tab.do(APPROVE)
            image, mask = (read_image(tmp_path / part / f"{number:02d}.nii") for part in ("images", "masks"))
            assert np.allclose(mask.affine, image.affine)
            assert set(image.array[mask.array > 0].tolist()) == shown
            painted.add(frozenset(shown))
    assert len(painted) == 1


def test_a_scan_is_shown_head_up_with_its_right_on_the_left():
    array = np.zeros((5, 6, 7), np.int16)
    array[-1, -1, -1] = 1  # Right, anterior and superior.
    display = Display(Image(array, AFFINE))
    assert display.sides() == ["SI", "AP", "RL"]
    assert [whole_slice(display, axis, 0)[0, 0] for axis in range(3)] == [1, 1, 1]
    assert display.region(display.region(((0, 1, 2), (1, 4, 5)))) == ((0, 1, 2), (1, 4, 5))


def test_a_picture_or_a_stack_without_a_place_is_shown_as_stored_and_gets_no_sides():
    pixels = np.arange(12, dtype=np.uint8).reshape(3, 4)
    stack = Image(np.stack([pixels.T] * 2, axis=-1), np.eye(4), uncalibrated_affine=np.eye(4))
    for display in (Display(Image(pixels)), Display(stack)):
        assert display.sides() is None
        assert (whole_slice(display, 0, 0) == pixels).all()


def test_a_coarse_tile_holds_means_and_reaches_the_last_pixel():
    pixels = np.zeros((5, 9), np.float64)
    pixels[0, 0], pixels[4, 8] = 16, 7
    display = Display(Image(pixels))
    assert whole_slice(display, 0, 0, step=4).tolist() == [[1, 0, 0], [0, 0, 7]]
    for place in ([[1], 0, 0, 0], [[0], 0, 1, 0], [[0], 0, 0, 5]):
        with pytest.raises(InputError):
            display.tile(*place, 0, 512, 1)
