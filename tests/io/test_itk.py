import shutil

import numpy as np
import pytest
import SimpleITK
from file_samples import IMAGES, LATIN_1, PLANE, SPECKLE, STACK, spacing_of

from speckseg import read_image
from speckseg.io.files import write_image


def write_nrrd(path, array, fields):
    sizes = " ".join(map(str, array.shape[::-1]))
    header = f"NRRD0004\ntype: uint8\ndimension: {array.ndim}\nsizes: {sizes}\nencoding: raw\n{fields}\n\n"
    path.write_bytes(header.encode() + array.tobytes())
    return path


@pytest.mark.parametrize(
    ("array", "fields", "expected"),
    [
        (STACK, 'spacings: 1 2 3\nunits: "um" "um" "cm"', (30, 2e-3, 1e-3)),
        (PLANE, 'space dimension: 2\nspace directions: (1,0) (0,2)\nspace units: "microns" "microns"', (2e-3, 1e-3)),
        (STACK, 'spacings: 1 2 3\nunits: "" "" ""', (3, 2, 1)),
        (STACK, 'spacings: 1 1 1\nunits: "pixel" "pixel" "pixel"', None),
    ],
)
def test_nrrd_units(tmp_path, array, fields, expected):
    assert spacing_of(write_nrrd(tmp_path / "a.nrrd", array, fields)) == expected


@pytest.mark.parametrize("ending", [".nrrd", ".mha"])
def test_masks_of_a_volume_in_microns_fit_it_here_and_in_itk(tmp_path, ending):
    fields = 'space: LPS\nspace directions: (1,0,0) (0,2,0) (0,0,3)\nspace origin: (7,8,9)\nspace units: "um" "um" "um"'
    path = write_nrrd(tmp_path / "a.nrrd", STACK, fields)
    image, ours, itks = read_image(path), tmp_path / f"ours{ending}", tmp_path / f"itk{ending}"
    write_image(image.like(image.upright()[0]), ours)
    assert np.allclose(read_image(ours).affine, image.affine)
    assert SimpleITK.ReadImage(ours).GetOrigin() == (7, 8, 9)
    SimpleITK.WriteImage(SimpleITK.ReadImage(path), itks)
    assert read_image(itks).grid.matches(image.grid)


def test_a_latin_1_header_finds_its_data_in_another_folder(tmp_path):
    write_image(IMAGES[".mhd"], tmp_path / "data" / "a.mhd")
    (tmp_path / LATIN_1).mkdir()
    header = shutil.move(tmp_path / "data" / "a.mhd", tmp_path / LATIN_1 / "a.mhd")
    header.write_text(header.read_text().replace("a.zraw", "../data/a.zraw"))
    assert np.array_equal(read_image(header).array, SPECKLE)
