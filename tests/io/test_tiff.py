import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile
from file_samples import GREY, RGB, differs_by

from speckseg import Image, read_image
from speckseg.io.files import write_image


def test_a_tiff_stack_keeps_its_spacing(tmp_path):
    array = np.arange(60, dtype=np.uint16).reshape(3, 4, 5)
    write_image(Image(array, np.diag([0.5, 0.25, 2, 1])), tmp_path / "a.tif")
    found = read_image(tmp_path / "a.tif")
    assert np.array_equal(found.array, array)
    assert found.grid.spacing == (2, 0.25, 0.5)
    assert found.grid.unit == "mm"


def orientation_tag(value):
    return [(274, "H", 1, value, True)]


def as_pillow_shows(pixels, orientation):
    picture = PIL.Image.fromarray(pixels)
    picture.getexif()[274] = orientation
    return np.asarray(PIL.ImageOps.exif_transpose(picture))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiffs_orientation_is_applied(tmp_path, orientation):
    tags, path = orientation_tag(orientation), tmp_path / "a.tif"
    expected = as_pillow_shows(RGB, orientation)
    tifffile.imwrite(path, np.moveaxis(RGB, -1, 0), photometric="rgb", planarconfig="separate", extratags=tags)
    assert np.array_equal(read_image(path).array, expected)
    tifffile.imwrite(path, np.stack([GREY] * 2), photometric="minisblack", extratags=tags)
    assert np.array_equal(read_image(path).upright()[0, 1], expected[..., 0])
    luma_chroma = np.asarray(PIL.Image.fromarray(RGB).convert("YCbCr"))
    tifffile.imwrite(path, np.stack([luma_chroma] * 2), photometric="ycbcr", subsampling=(1, 1), extratags=tags)
    assert differs_by(read_image(path).array[:, :, 1].swapaxes(0, 1), expected) < 1
