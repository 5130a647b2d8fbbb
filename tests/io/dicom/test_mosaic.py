import gzip
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
from dicom_samples import AFFINE, LPS, SCAN, assert_a_seg_lies_on, same_in_the_world, save, slices

from speckseg import Image, InputError, read_image
from speckseg.data.layouts.discovery import find_inputs

pytestmark = pytest.mark.filterwarnings("ignore:The DICOM readers are highly experimental")


def mosaic_without_csa_header():
    tiles = np.concatenate([SCAN.T, np.zeros((4, 6, 8), np.uint16)]).reshape(3, 3, 6, 8)
    corner = AFFINE + np.outer(AFFINE @ [-8, -6, 0, 0], [0, 0, 0, 1])
    pixels = tiles.swapaxes(1, 2).reshape(18, 24)
    fields = {"ImageType": ["ORIGINAL", "PRIMARY", "M", "MOSAIC"], "SpacingBetweenSlices": 1.5}
    return slices(pixels.T[..., None], corner, **fields)[0]


def test_a_mosaic_is_a_volume_if_its_slices_can_be_counted(tmp_path):
    dataset = mosaic_without_csa_header()
    with pytest.raises(InputError, match="mosaic whose number of slices was removed"):
        read_image(save(dataset, tmp_path / "1.dcm"))
    dataset.private_block(0x0019, "SIEMENS MR HEADER", create=True).add_new(0x0A, "US", 5)
    paths = [save(dataset, tmp_path / name) for name in ("1.dcm", "2.dcm")]
    assert [case.first_image for case in find_inputs([tmp_path], ["image"], 3)] == paths
    assert same_in_the_world(read_image(paths[0]), Image(SCAN, AFFINE))
    assert_a_seg_lies_on(read_image(paths[0]), tmp_path / "seg.dcm")


def test_nibabel_agrees_on_its_own_mosaic(tmp_path):
    from nibabel.nicom.dicomwrappers import wrapper_from_data

    sample = Path(nibabel.__file__).parent / "nicom/tests/data/siemens_dwi_0.dcm.gz"
    if not sample.exists():
        pytest.skip("nibabel was installed without its test data")
    with gzip.open(sample) as file:
        dataset = pydicom.dcmread(file)
    dataset.PixelData = np.random.default_rng(0).integers(0, 999, len(dataset.PixelData) // 2, np.uint16).tobytes()
    expected = wrapper_from_data(dataset)
    image = read_image(save(dataset, tmp_path / "a.dcm"))
    assert same_in_the_world(image, Image(expected.get_data(), LPS @ expected.affine))


def test_the_mosaics_of_a_series_are_its_channels(tmp_path):
    dataset = mosaic_without_csa_header()
    dataset.private_block(0x0019, "SIEMENS MR HEADER", create=True).add_new(0x0A, "US", 5)
    pixels = dataset.pixel_array
    for number, name in enumerate("cab"):
        dataset.InstanceNumber, dataset.PixelData = number + 9, (pixels + number).tobytes()
        save(dataset, tmp_path / "in" / name)
    image = read_image(tmp_path / "in")
    assert same_in_the_world(image, Image(SCAN[..., None] + np.arange(3), AFFINE))
    assert_a_seg_lies_on(image, tmp_path / "seg.dcm")
