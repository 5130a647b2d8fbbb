import numpy as np
import PIL.Image
import pytest
import SimpleITK
import tifffile
from dicom_samples import slices, write_series
from file_samples import IMAGES, LATIN_1, SPECKLE, assert_a_full_disk_changes_nothing, write_video
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from speckseg import Image, read_image, read_video
from speckseg.io.dicom.seg_writer import write_segmentation
from speckseg.io.files import files_behind, read_segments, stored_orientation, write_image


@given(
    st.sampled_from([".nii", ".nii.gz", ".NII.GZ", ".nrrd", ".mha", ".mhd"]),
    st.integers(0, 999),
    st.sampled_from([(), (2,)]),
)
def test_volumes_come_back_as_written(tmp_path_factory, ending, seed, channels):
    random = np.random.default_rng(seed)
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_rotvec(random.normal(size=3)).as_matrix() * random.uniform(0.3, 4, 3)
    affine[:3, 3] = random.uniform(-200, 200, 3)
    array = random.integers(-500, 500, (*random.integers(2, 7, 3), *channels)).astype(np.int16)
    folder = tmp_path_factory.mktemp("io")
    write_image(Image(array, affine), folder / f"1.2 é{ending}")
    found = read_image(folder / f"1.2 é{ending}")
    assert np.array_equal(found.array, array)
    assert np.allclose(found.affine, affine, atol=1e-3)
    assert not list(folder.glob(".*"))


@pytest.mark.parametrize("ending", [".png", ".bmp", ".tif"])
@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 3)])
def test_pictures_come_back_as_written(tmp_path, ending, shape):
    array = np.random.default_rng(0).integers(255, size=shape, dtype=np.uint8)
    write_image(Image(array), tmp_path / f"a{ending}")
    assert np.array_equal(read_image(tmp_path / f"a{ending}").array, array)


RAMP = np.arange(60, dtype=np.uint8).reshape(3, 4, 5)


def names_behind(path):
    return sorted(file.name for file in files_behind(path))


def test_a_series_is_its_own_slices(tmp_path):
    write_series(tmp_path, slices(RAMP), "A")
    assert names_behind(tmp_path) == [f"A{number}" for number in range(5)]
    write_series(tmp_path, slices(RAMP, SeriesNumber=4), "B")
    assert names_behind(tmp_path / "#CT-4") == [f"B{number}" for number in range(5)]
    assert names_behind(tmp_path / "A0") == ["A0"]


@pytest.mark.parametrize(("name", "data"), [("a b.mhd", ["a b.raw"]), ("a.mha", []), ("a.nrrd", []), ("a.nii", [])])
def test_a_header_comes_with_its_data_file(tmp_path, name, data):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(RAMP), tmp_path / name)
    assert names_behind(tmp_path / name) == [name, *data]


@pytest.mark.parametrize("files", ["s%02d.raw 1 3 1", "LIST\ns01.raw\ns02.raw\ns03.raw"])
@pytest.mark.parametrize(("name", "start"), [("a.mhd", "ElementDataFile = "), ("a.nrrd", "NRRD0004\ndata file: ")])
def test_a_header_may_name_a_file_for_each_slice(tmp_path, name, start, files):
    for number in range(5):
        (tmp_path / f"s{number:02d}.raw").touch()
    (tmp_path / name).write_text(f"{start}{files}\n")
    assert names_behind(tmp_path / name) == [name, "s01.raw", "s02.raw", "s03.raw"]


def test_a_tiff_comes_with_its_spacing_file(tmp_path):
    tifffile.imwrite(tmp_path / "a_0000.tif", RAMP, photometric="minisblack")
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
    PIL.Image.fromarray(RAMP[0]).save(tmp_path / f"a{ending}", exif=exif)
    assert stored_orientation(tmp_path / f"a{ending}") == expected
    assert stored_orientation(tmp_path / "a.nii.gz") == 1


@pytest.mark.parametrize(("ending", "image"), IMAGES.items())
def test_a_full_disk_raises_and_leaves_the_earlier_file(tmp_path, ending, image):
    path, empty = tmp_path / f"a{ending}", image.like(np.zeros(image.grid.shape, np.uint8))
    assert_a_full_disk_changes_nothing(tmp_path, lambda: write_image(image, path), lambda: write_image(empty, path))


@pytest.mark.parametrize(("ending", "image"), IMAGES.items())
def test_latin_1_names(tmp_path, ending, image):
    path = tmp_path / LATIN_1 / f"{LATIN_1}{ending}"
    write_image(image, path)
    assert np.array_equal(read_image(path).array, image.array)
    assert read_segments(path) is None
    assert sorted(files_behind(path)) == sorted(path.parent.iterdir())


def test_latin_1_names_of_dicom_and_video(tmp_path):
    image = read_image(write_series(tmp_path / LATIN_1, slices(SPECKLE), LATIN_1))
    write_segmentation(image, ["lesion"], tmp_path / f"{LATIN_1}.dcm")
    assert np.array_equal(read_image(tmp_path / f"{LATIN_1}.dcm").upright(), image.upright())
    write_video(tmp_path / f"{LATIN_1}.mp4")
    assert len(list(read_video(tmp_path / f"{LATIN_1}.mp4"))) == 3
