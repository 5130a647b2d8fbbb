import nibabel
import numpy as np
import SimpleITK
from samples import AFFINE

import speckseg
from speckseg import Image, read_image
from speckseg.io.files import write_image


def test_disagreeing_nifti_forms_are_named(tmp_path, caplog):
    file = nibabel.Nifti1Image(np.zeros((8, 8, 8), np.int16), AFFINE)
    file.set_qform(np.diag([-1.0, 1, 1, 1]), 1, update_affine=False)
    nibabel.save(file, tmp_path / "a.nii")
    assert np.allclose(speckseg.read_image(tmp_path / "a.nii").affine, AFFINE)
    assert "qform and sform disagree" in caplog.text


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
