"""Every format survives a full disk and a name that is not UTF-8."""

import os
import shutil
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import SimpleITK
from dicom_samples import AFFINE, slices, write_series
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from speckseg import Image, read_image, read_video
from speckseg.io.dicom.seg_writer import write_segmentation
from speckseg.io.files import files_behind, read_segments, write_image
from speckseg.io.video import video_writer

VOLUME = np.random.default_rng(0).integers(0, 2, (20, 18, 6), np.uint8)
PICTURE = Image(VOLUME[:, :, 0])
IMAGES = {
    **dict.fromkeys((".png", ".bmp", ".tif"), PICTURE),
    ".tiff": Image(VOLUME, np.eye(4)),
    **dict.fromkeys((".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"), Image(VOLUME, AFFINE)),
}
LATIN_1 = os.fsdecode(b"M\xfcller") if sys.platform == "linux" else "Müller"


@contextmanager
def files_limited_to(size_bytes):
    """A write beyond the limit is cut short and the next one fails, as on a full disk."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_a_full_disk_changes_nothing(folder, write_new, write_earlier):
    write_new()
    needed_bytes = max(map(len, contents(folder).values()))
    write_earlier()
    earlier = contents(folder)
    for limit in (0, needed_bytes // 2, needed_bytes - 30):
        with pytest.raises(OSError, match="too large"), files_limited_to(limit):
            write_new()
        assert contents(folder) == earlier


@pytest.mark.parametrize(("ending", "image"), IMAGES.items())
def test_a_full_disk_raises_and_leaves_the_earlier_file(tmp_path, ending, image):
    path, empty = tmp_path / f"a{ending}", image.like(np.zeros(image.grid.shape, np.uint8))
    assert_a_full_disk_changes_nothing(tmp_path, lambda: write_image(image, path), lambda: write_image(empty, path))


def test_a_full_disk_leaves_the_earlier_dicom_seg(tmp_path):
    image, path = read_image(write_series(tmp_path / "ct", slices(VOLUME))), tmp_path / "out" / "a.dcm"
    assert_a_full_disk_changes_nothing(
        path.parent, lambda: write_segmentation(image, ["new"], path), lambda: write_segmentation(image, ["old"], path)
    )


def write_video(path):
    with video_writer(path) as write:
        for number in range(3):
            write(VOLUME[:, :, number : number + 3] * np.uint8(255), number / 25)


def test_a_full_disk_stops_a_video(tmp_path):
    write_video(tmp_path / "a.mp4")
    for limit in (0, (tmp_path / "a.mp4").stat().st_size - 1):
        with pytest.raises(OSError, match="too large"), files_limited_to(limit):
            write_video(tmp_path / "b.mp4")


@pytest.mark.parametrize(("ending", "image"), IMAGES.items())
def test_latin_1_names(tmp_path, ending, image):
    path = tmp_path / LATIN_1 / f"{LATIN_1}{ending}"
    write_image(image, path)
    assert np.array_equal(read_image(path).array, image.array)
    assert read_segments(path) is None
    assert sorted(files_behind(path)) == sorted(path.parent.iterdir())


def test_latin_1_names_of_dicom_and_video(tmp_path):
    image = read_image(write_series(tmp_path / LATIN_1, slices(VOLUME), LATIN_1))
    write_segmentation(image, ["lesion"], tmp_path / f"{LATIN_1}.dcm")
    assert np.array_equal(read_image(tmp_path / f"{LATIN_1}.dcm").upright(), image.upright())
    write_video(tmp_path / f"{LATIN_1}.mp4")
    assert len(list(read_video(tmp_path / f"{LATIN_1}.mp4"))) == 3


def test_a_latin_1_header_finds_its_data_in_another_folder(tmp_path):
    write_image(IMAGES[".mhd"], tmp_path / "data" / "a.mhd")
    (tmp_path / LATIN_1).mkdir()
    header = shutil.move(tmp_path / "data" / "a.mhd", tmp_path / LATIN_1 / "a.mhd")
    header.write_text(header.read_text().replace("a.zraw", "../data/a.zraw"))
    assert np.array_equal(read_image(header).array, VOLUME)


@given(
    st.sampled_from([".nrrd", ".nhdr", ".mha", ".mhd"]),
    st.sampled_from(["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]),
    st.sampled_from([2, 3]),
    st.sampled_from([(), (3,)]),
    st.integers(0, 999),
)
def test_itk_finds_its_own_image_in_our_copy(tmp_path_factory, ending, dtype, dims, channels, seed):
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("itk")
    array = random.integers(0, 100, (*random.integers(2, 6, dims), *channels)).astype(dtype)
    source = SimpleITK.GetImageFromArray(array, isVector=bool(channels))
    turn = Rotation.random(rng=random) if dims == 3 else Rotation.from_euler("z", random.uniform(0, 6))
    source.SetDirection(turn.as_matrix()[:dims, :dims].ravel())
    source.SetSpacing(random.uniform(0.1, 4, dims))
    source.SetOrigin(random.normal(0, 100, dims))
    SimpleITK.WriteImage(source, folder / f"source{ending}")
    write_image(read_image(folder / f"source{ending}"), folder / f"copy{ending}")
    copy = SimpleITK.ReadImage(folder / f"copy{ending}")
    assert copy.GetPixelID() == source.GetPixelID()
    assert np.array_equal(SimpleITK.GetArrayFromImage(copy), array)
    for geometry in (SimpleITK.Image.GetDirection, SimpleITK.Image.GetSpacing, SimpleITK.Image.GetOrigin):
        assert geometry(copy) == pytest.approx(geometry(source))
