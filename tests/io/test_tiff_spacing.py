import json

import pytest
import tifffile
from file_samples import PLANE, STACK, spacing_of, write_imagej

from speckseg import InputError, read_image
from speckseg.io.files import read_calibrated_grid


@pytest.mark.parametrize(
    ("unit", "mm"), [("microns", 1e-3), ("\\u00B5m", 1e-3), ("Micrometer", 1e-3), ("nm", 1e-6), ("cm", 10)]
)
def test_imagej_units(tmp_path, unit, mm):
    assert spacing_of(write_imagej(tmp_path / "a.tif", STACK, unit=unit, spacing=3)) == (3 * mm, mm / 4, mm / 2)
    assert spacing_of(write_imagej(tmp_path / "a.tif", PLANE, unit=unit)) == (mm / 4, mm / 2)


def test_imagej_axes_may_have_units_of_their_own(tmp_path):
    path = write_imagej(tmp_path / "a.tif", STACK, unit="nm", yunit="mm", zunit="um", spacing=3)
    assert spacing_of(path) == (3e-3, 0.25, 0.5e-6)


@pytest.mark.parametrize("unit", ["pixel", "inch"])
def test_a_print_resolution_is_no_spacing(tmp_path, unit):
    assert spacing_of(write_imagej(tmp_path / "a.tif", PLANE, unit=unit)) is None
    tifffile.imwrite(tmp_path / "a.tif", PLANE, resolution=(118, 118), resolutionunit="CENTIMETER")
    assert spacing_of(tmp_path / "a.tif") is None


def test_the_spacing_turns_with_the_picture(tmp_path):
    path = write_imagej(tmp_path / "a.tif", PLANE, [(274, "H", 1, 6, True)], unit="mm")
    assert spacing_of(path) == (0.5, 0.25)
    assert read_calibrated_grid(path).shape == read_image(path).grid.shape == (1, 7, 6)


def test_ome_sizes(tmp_path):
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 250, "PhysicalSizeYUnit": "nm"}
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, PLANE, metadata=sizes)
    assert spacing_of(path) == (0.25e-3, 0.5e-3)
    tifffile.imwrite(path, STACK, metadata={"axes": "ZYX", **sizes})
    assert spacing_of(path) is None
    tifffile.imwrite(path, STACK, metadata={"axes": "ZYX", "PhysicalSizeZ": 2, "PhysicalSizeZUnit": "mm", **sizes})
    assert spacing_of(path) == (2, 0.25e-3, 0.5e-3)


@pytest.mark.parametrize("name", ["a.tif", "a_0001.tiff"])
def test_nnunets_spacing_file(tmp_path, name):
    tifffile.imwrite(tmp_path / name, STACK)
    (tmp_path / "a.json").write_text(json.dumps({"spacing": [3, 0.25, 0.5]}))
    assert spacing_of(tmp_path / name) == (3, 0.25, 0.5)
    (tmp_path / "a.json").write_text(json.dumps({"spacing": [3, 0, 0.5]}))
    with pytest.raises(InputError, match=r"the spacing in a\.json is not 3 positive numbers"):
        read_image(tmp_path / name)
    (tmp_path / "a.json").write_text(json.dumps({"shapes": [{"spacing": 2}]}))
    assert spacing_of(tmp_path / name) is None
