"""What can be told of a file without decoding it."""

import numpy as np
import PIL.Image
import pytest
import SimpleITK
import tifffile
from dicom_samples import slices, write_series

from speckseg.io.files import files_behind, stored_orientation

VOLUME = np.arange(60, dtype=np.uint8).reshape(3, 4, 5)


def names_behind(path):
    return sorted(file.name for file in files_behind(path))


def test_a_series_is_its_own_slices(tmp_path):
    write_series(tmp_path, slices(VOLUME), "A")
    assert names_behind(tmp_path) == [f"A{number}" for number in range(5)]
    write_series(tmp_path, slices(VOLUME, SeriesNumber=4), "B")
    assert names_behind(tmp_path / "#CT-4") == [f"B{number}" for number in range(5)]
    assert names_behind(tmp_path / "A0") == ["A0"]


@pytest.mark.parametrize(("name", "data"), [("a b.mhd", ["a b.raw"]), ("a.mha", []), ("a.nrrd", []), ("a.nii", [])])
def test_a_header_comes_with_its_data_file(tmp_path, name, data):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(VOLUME), tmp_path / name)
    assert names_behind(tmp_path / name) == [name, *data]


@pytest.mark.parametrize("files", ["s%02d.raw 1 3 1", "LIST\ns01.raw\ns02.raw\ns03.raw"])
@pytest.mark.parametrize(("name", "start"), [("a.mhd", "ElementDataFile = "), ("a.nrrd", "NRRD0004\ndata file: ")])
def test_a_header_may_name_a_file_for_each_slice(tmp_path, name, start, files):
    for number in range(5):
        (tmp_path / f"s{number:02d}.raw").touch()
    (tmp_path / name).write_text(f"{start}{files}\n")
    assert names_behind(tmp_path / name) == [name, "s01.raw", "s02.raw", "s03.raw"]


def test_a_tiff_comes_with_its_spacing_file(tmp_path):
    tifffile.imwrite(tmp_path / "a_0000.tif", VOLUME, photometric="minisblack")
    (tmp_path / "a_0000.json").write_text('{"shapes": []}')
    (tmp_path / "a.json").write_text('{"spacing": [3, 2, 1]}')
    assert names_behind(tmp_path / "a_0000.tif") == ["a.json", "a_0000.tif"]


@pytest.mark.parametrize("name", ["a.tif", "a.mhd", "a.nrrd", "a.png"])
def test_a_damaged_or_missing_file_is_left_to_the_reader(tmp_path, name):
    assert files_behind(tmp_path / name) == []
    (tmp_path / name).write_bytes(b"\xff no image")
    assert names_behind(tmp_path / name) == [name]


@pytest.mark.parametrize("ending", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize(("tag", "expected"), [(None, 1), (0, 1), (3, 3), (6, 6)])
def test_the_stored_orientation(tmp_path, ending, tag, expected):
    exif = PIL.Image.Exif()
    if tag is not None:
        exif[274] = tag
    PIL.Image.fromarray(VOLUME[0]).save(tmp_path / f"a{ending}", exif=exif)
    assert stored_orientation(tmp_path / f"a{ending}") == expected
    assert stored_orientation(tmp_path / "a.nii.gz") == 1
