import nibabel
import numpy as np
import PIL.Image
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st
from samples import AFFINE, ORIENTATIONS, reoriented
from scipy.spatial.transform import Rotation

from speckseg import Image, InputError, read_image
from speckseg.io.files import write_image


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


def test_a_tiff_stack_keeps_its_spacing(tmp_path):
    array = np.arange(60, dtype=np.uint16).reshape(3, 4, 5)
    write_image(Image(array, np.diag([0.5, 0.25, 2, 1])), tmp_path / "a.tif")
    found = read_image(tmp_path / "a.tif")
    assert np.array_equal(found.array, array)
    assert found.grid.spacing == (2, 0.25, 0.5)
    assert found.grid.unit == "mm"


def test_nifti_and_nrrd_agree_on_the_world(tmp_path):
    write_image(Image(np.arange(60, dtype=np.uint8).reshape(3, 4, 5), AFFINE), tmp_path / "a.nii")
    SimpleITK.WriteImage(SimpleITK.ReadImage(str(tmp_path / "a.nii")), str(tmp_path / "a.nrrd"))
    first, second = read_image(tmp_path / "a.nii"), read_image(tmp_path / "a.nrrd")
    assert first.grid.matches(second.grid)
    assert first.content_hash() == second.content_hash()


def test_a_mask_keeps_both_nifti_forms_and_no_free_text(tmp_path):
    source = nibabel.Nifti1Image(np.zeros((3, 4, 5), np.float32), None)
    source.set_sform(AFFINE, 4)
    source.set_qform(np.diag([1, 1, 1.5, 1]), 1)
    source.header["descrip"] = b"a patient's name"
    nibabel.save(source, tmp_path / "a.nii")
    image = read_image(tmp_path / "a.nii")
    write_image(image.like(np.ones(image.grid.shape, np.uint8)), tmp_path / "b.nii")
    written = nibabel.load(tmp_path / "b.nii")
    assert (written.header["sform_code"], written.header["qform_code"]) == (4, 1)
    assert np.array_equal(written.get_sform(), AFFINE)
    assert np.array_equal(written.get_qform(), source.get_qform())
    assert written.get_data_dtype() == np.uint8
    assert b"patient" not in (tmp_path / "b.nii").read_bytes()


def test_every_orientation_has_one_upright_form():
    image = Image(np.arange(60).reshape(3, 4, 5), AFFINE)
    for order, signs in ORIENTATIONS:
        other = reoriented(image, order, signs)
        assert np.array_equal(other.upright(), image.upright())
        assert other.grid.matches(image.grid)
        assert np.array_equal(other.like(image.upright()[0]).array, other.array)


def test_grids_match_within_rounding_only():
    def shifted(offset_mm):
        return Image(np.zeros((9, 9, 9)), AFFINE + np.outer([offset_mm, 0, 0, 0], [0, 0, 0, 1])).grid

    assert shifted(0).matches(shifted(1e-4))
    assert not shifted(0).matches(shifted(0.5))


def test_exif_rotation_is_applied(tmp_path):
    exif = PIL.Image.Exif()
    exif[274] = 6
    PIL.Image.fromarray(np.zeros((4, 8), np.uint8)).save(tmp_path / "a.jpg", exif=exif)
    assert read_image(tmp_path / "a.jpg").array.shape == (8, 4)


@pytest.mark.parametrize("ending", [".png", ".jpg", ".tif", ".nii.gz", ".nrrd", ".mha"])
def test_a_damaged_file_is_named(tmp_path, ending):
    (tmp_path / f"bad{ending}").write_bytes(b"no image")
    with pytest.raises(InputError, match=r"bad\..*cannot be read"):
        read_image(tmp_path / f"bad{ending}")


def test_a_header_that_claims_too_much_is_refused(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((30000, 30000, 30000))
    header["vox_offset"] = 352
    (tmp_path / "huge.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(InputError, match="the limit is"):
        read_image(tmp_path / "huge.nii")


def test_pillows_own_limit_neither_applies_nor_changes(tmp_path, monkeypatch):
    PIL.Image.new("L", (40, 30)).save(tmp_path / "a.jpg")
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 100)
    assert read_image(tmp_path / "a.jpg").array.shape == (30, 40)
    assert PIL.Image.MAX_IMAGE_PIXELS == 100
