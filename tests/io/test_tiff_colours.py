import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile
from file_samples import DEEP, GREY, LESION, RGB, differs_by

from speckseg import read_image


@pytest.mark.parametrize(("shown", "black"), [(GREY, 255), (DEEP[..., 0], 65535)])
def test_white_is_zero(tmp_path, shown, black):
    tifffile.imwrite(tmp_path / "a.tif", black - shown, photometric="miniswhite")
    assert np.array_equal(read_image(tmp_path / "a.tif").array, shown)


@pytest.mark.parametrize("stored", [LESION, ~LESION, LESION * np.uint8(255), ~LESION * np.uint8(255)])
def test_a_mask_with_white_as_zero_has_its_background_at_zero(tmp_path, stored):
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="miniswhite")
    assert np.array_equal(read_image(tmp_path / "a.tif", palette_indices=True).array > 0, LESION)


def test_cmyk_agrees_with_pillow(tmp_path):
    inks = (DEEP >> 4).astype(np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", inks, photometric="separated")
    with PIL.Image.open(tmp_path / "a.tif") as picture:
        assert np.array_equal(read_image(tmp_path / "a.tif").array, picture.convert("RGB"))


@pytest.mark.parametrize(
    ("mode", "compression", "error"),
    [("YCbCr", None, 1), ("YCbCr", "tiff_lzw", 1), ("YCbCr", "jpeg", 2), ("CMYK", "jpeg", 2), ("LAB", None, 9)],
)
def test_other_colour_spaces_become_rgb(tmp_path, mode, compression, error):
    PIL.Image.fromarray(RGB).convert(mode).save(tmp_path / "a.tif", compression=compression)
    assert differs_by(read_image(tmp_path / "a.tif").array, RGB) < error
