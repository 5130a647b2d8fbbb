import numpy as np
from dicom_samples import VOLUME, identity, item, with_pixels

from speckseg import read_image


def test_an_old_file_without_a_preamble(tmp_path):
    dataset = item(**identity())
    with_pixels(dataset, VOLUME[:, :, 0])
    del dataset.file_meta
    dataset.save_as(tmp_path / "old.dcm", implicit_vr=True)
    assert np.array_equal(read_image(tmp_path / "old.dcm").array, VOLUME[:, :, 0])
