import numpy as np
from dicom_samples import AFFINE
from mask_samples import LESION, ORGAN, read_classes, slicer


def test_a_cropped_slicer_file_is_put_in_its_place(tmp_path):
    moved = AFFINE.copy()
    moved[:, 3] = AFFINE @ [4, 3, 1, 1]
    path = slicer(tmp_path / "a.seg.nrrd", {"organ": ORGAN[4:17, 3:16, 1:], "lesion": LESION[4:17, 3:16, 1:]}, moved)
    assert np.array_equal(read_classes([path], "lesion")[1][0], LESION)
