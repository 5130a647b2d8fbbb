"""Echoes, SPECT, mosaics, deep colour and frames with measures of their own."""

import gzip
from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
from dicom_samples import (
    AFFINE,
    LPS,
    encapsulated,
    enhanced,
    identity,
    instance,
    item,
    numbers,
    plane,
    same_in_the_world,
    save,
    slices,
    with_pixels,
    write_series,
)
from pydicom import uid

from speckseg import Image, InputError, read_image
from speckseg.data.cases import read_case_image
from speckseg.data.layouts.discovery import find_dataset, find_inputs
from speckseg.io.dicom.seg_writer import write_segmentation
from speckseg.io.files import write_image

pytestmark = pytest.mark.filterwarnings("ignore:The DICOM readers are highly experimental")

VOLUME = np.random.default_rng(0).integers(0, 1000, (8, 6, 5)).astype(np.uint16)
CORONAL = AFFINE[[0, 2, 1, 3]] @ np.diag([2, 3, 1, 1])


def assert_a_seg_lies_on(image, path):
    mask = image.like((image.upright()[0] > image.array.mean()).astype(np.uint8))
    write_segmentation(mask, ["lesion"], path)
    assert same_in_the_world(read_image(path), mask)


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("EchoNumbers", (1, 2, 10)),
        ("EchoTime", (4.9, 12, 100)),
        ("ImageType", [["ORIGINAL", "PRIMARY", kind] for kind in "IMP"]),
    ],
)
@pytest.mark.parametrize("prefixes", ["ABC", "CAB"])
def test_echoes_are_numbered_by_their_headers_and_not_by_file_name(tmp_path, field, values, prefixes):
    shared = identity() | {"Modality": "MR"}
    for number, (value, prefix) in enumerate(zip(values, prefixes, strict=True)):
        write_series(tmp_path, slices(VOLUME + number, **shared, **{field: value}), prefix)
    paths = [case.first_image for case in find_inputs([tmp_path], ["image"], 3)]
    assert [path.name for path in paths] == ["#MR-3", "#MR-3-2", "#MR-3-3"]
    assert [(read_image(path).array - VOLUME).max() for path in paths] == [0, 1, 2]


def test_echoes_are_the_same_channels_in_every_patient(tmp_path):
    for patient, prefixes in (("anna", "AB"), ("ben", "BA")):
        shared = identity(patient) | {"Modality": "MR"}
        for echo, prefix in enumerate(prefixes, 1):
            write_series(tmp_path / patient, slices(VOLUME + echo, EchoNumbers=echo, **shared), prefix)
        write_image(Image(np.ones_like(VOLUME), AFFINE), tmp_path / patient / "seg.nii.gz")
    dataset = find_dataset(tmp_path)
    assert dataset.channel_names() == ["MR-3", "MR-3-2"]
    for mask in tmp_path.glob("*/seg.nii.gz"):
        mask.unlink()
    for cases in (dataset.cases, find_inputs([tmp_path], dataset.channel_names(), 3)):
        offsets = [read_case_image(case).array[0, 0, 0] - VOLUME[0, 0, 0] for case in cases]
        assert np.array_equal(offsets, [[1, 2], [1, 2]])


def test_slices_are_pictures_if_masks_are_named_after_them(tmp_path):
    for number, dataset in enumerate(slices(VOLUME)):
        picture = read_image(save(dataset, tmp_path / f"images/{number}.dcm"))
        write_image(picture, tmp_path / f"masks/{number}.nii.gz")
    pairs = [(case.first_image.name, case.mask.name) for case in find_dataset(tmp_path).cases]
    assert pairs == [(f"{number}.dcm", f"{number}.nii.gz") for number in range(5)]


def test_an_echo_time_that_varies_by_slice_leaves_one_series(tmp_path):
    datasets = slices(VOLUME)
    for number, dataset in enumerate(datasets):
        dataset.EchoTime = 90 + number % 2
    assert np.array_equal(read_image(write_series(tmp_path, datasets)).array, VOLUME)


def spect(affine, slice_numbers):
    position, orientation, spacing = plane(affine, 0)
    steps = (LPS @ affine)[:3, :3]
    normal = np.cross(steps[:, 0], steps[:, 1])
    dataset = instance(
        uid.NuclearMedicineImageStorage,
        **identity() | {"Modality": "NM"},
        ImageType=["ORIGINAL", "PRIMARY", "RECON TOMO", "EMISSION"],
        DetectorInformationSequence=[item(ImagePositionPatient=position, ImageOrientationPatient=orientation)],
        PixelSpacing=spacing,
        SpacingBetweenSlices=numbers(steps[:, 2] @ normal / np.linalg.norm(normal))[0],
        SliceVector=list(slice_numbers),
    )
    return with_pixels(dataset, VOLUME.T[np.subtract(slice_numbers, 1)])


@pytest.mark.parametrize("affine", [AFFINE, AFFINE @ np.diag([1, 1, -1, 1]), CORONAL])
@pytest.mark.parametrize("slice_numbers", [(1, 2, 3, 4, 5), (5, 4, 3, 2, 1)])
def test_spect_lies_where_its_detector_says(tmp_path, affine, slice_numbers):
    image = read_image(save(spect(affine, slice_numbers), tmp_path / "a.dcm"))
    assert same_in_the_world(image, Image(VOLUME, affine))
    assert_a_seg_lies_on(image, tmp_path / "seg.dcm")


def test_gated_spect_is_not_one_long_volume(tmp_path):
    with pytest.raises(InputError, match="is doubled"):
        read_image(save(spect(AFFINE, (1, 2, 3, 1, 2, 3)), tmp_path / "a.dcm"))


def mosaic_without_csa_header():
    tiles = np.concatenate([VOLUME.T, np.zeros((4, 6, 8), np.uint16)]).reshape(3, 3, 6, 8)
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
    assert same_in_the_world(read_image(paths[0]), Image(VOLUME, AFFINE))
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


@pytest.mark.parametrize("bits", [8, 12, 16])
@pytest.mark.parametrize("photometric", ["RGB", "YBR_RCT"])
def test_colour_jpeg_2000(tmp_path, bits, photometric):
    frame = np.random.default_rng(0).integers(0, 2**bits, (33, 40, 3)).astype(np.uint8 if bits == 8 else np.uint16)
    dataset = with_pixels(instance(uid.SecondaryCaptureImageStorage), frame, "RGB", bits)
    dataset.PhotometricInterpretation = photometric
    encoded = imagecodecs.jpeg2k_encode(frame, 0, codecformat="J2K", bitspersample=bits, mct=photometric != "RGB")
    encapsulated(dataset, uid.JPEG2000Lossless, encoded)
    assert np.array_equal(read_image(save(dataset, tmp_path / "a.dcm")).array, frame)


def test_a_seg_of_frames_that_each_state_their_measures(tmp_path):
    dataset = enhanced(VOLUME, CORONAL)
    for groups in dataset.PerFrameFunctionalGroupsSequence:
        groups.update(dataset.SharedFunctionalGroupsSequence[0])
    del dataset.SharedFunctionalGroupsSequence
    assert_a_seg_lies_on(read_image(save(dataset, tmp_path / "a.dcm")), tmp_path / "seg.dcm")


def test_a_seg_of_slices_whose_orientations_differ_by_rounding(tmp_path):
    datasets = slices(VOLUME)
    datasets[2].ImageOrientationPatient[1] = 1e-6
    assert_a_seg_lies_on(read_image(write_series(tmp_path / "ct", datasets)), tmp_path / "seg.dcm")


def test_a_seg_of_a_real_enhanced_mr(real_data, tmp_path):
    assert_a_seg_lies_on(read_image(real_data / "formats/dicom/enhanced-mr"), tmp_path / "seg.dcm")
