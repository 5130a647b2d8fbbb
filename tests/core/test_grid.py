import numpy as np
import pytest
import tifffile
from file_samples import PLANE, STACK, spacing_of, write_imagej
from samples import AFFINE

from speckseg import Image, read_image
from speckseg.io.files import write_image


def test_grids_match_within_rounding_only():
    def shifted(offset_mm):
        return Image(np.zeros((9, 9, 9)), AFFINE + np.outer([offset_mm, 0, 0, 0], [0, 0, 0, 1])).grid

    assert shifted(0).matches(shifted(1e-4))
    assert not shifted(0).matches(shifted(0.5))


@pytest.mark.parametrize("array", [PLANE, STACK])
def test_a_calibration_changes_neither_the_hash_nor_which_masks_fit(tmp_path, array):
    tifffile.imwrite(tmp_path / "plain.tif", array)
    plain = read_image(tmp_path / "plain.tif")
    calibrated = read_image(write_imagej(tmp_path / "a.tif", array, unit="nm", spacing=3))
    assert calibrated.content_hash() == plain.content_hash()
    assert calibrated.grid.matches(plain.grid)
    assert plain.grid.matches(calibrated.grid)
    for grid in (calibrated.uncalibrated().grid, calibrated.grid.uncalibrated()):
        assert (grid.unit, grid.spacing) == ("px", (1, 1, 1))
    write_image(calibrated, tmp_path / "b.tif")
    assert spacing_of(tmp_path / "b.tif") == calibrated.grid.spacing[-array.ndim :]


def test_volumes_of_two_spacings_do_not_match(tmp_path):
    first, second = (write_imagej(tmp_path / f"{unit}.tif", STACK, unit=unit) for unit in ("mm", "cm"))
    assert not read_image(first).grid.matches(read_image(second).grid)
    assert not Image(STACK, np.diag([2, 2, 2, 1])).grid.matches(Image(STACK, np.eye(4)).grid)


def test_a_pictures_positions_stay_columns_and_rows():
    grid = Image(PLANE, pixel_size_mm=(0.25, 0.5)).grid
    assert grid.voxel_size == pytest.approx(0.125)
    assert grid.position(np.array([0, 2, 3])).tolist() == [3, 2, 0]
    assert grid.indices_at((3, 2, 0)).tolist() == [0, 2, 3]
