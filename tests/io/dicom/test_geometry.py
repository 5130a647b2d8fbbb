import numpy as np
import pytest
from dicom_samples import (
    AFFINE,
    CORONAL,
    LPS,
    SCAN,
    VOLUME,
    assert_a_seg_lies_on,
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
from file_samples import PLANE, spacing_of
from pydicom import uid

from speckseg import Image, InputError, read_image
from speckseg.io.files import read_calibrated_grid


@pytest.mark.parametrize(
    ("kept", "cause"),
    [
        ([0, 1, 3, 4, 5], "the slice at 33 mm is missing, between IM. at 31.5 mm and IM. at 34.5 mm"),
        ([0, 1, 4, 5], "2 slices are missing"),
        ([0, 1, 3], "the slice at 33 mm is missing"),
        ([0, 1, 2, 2, 3], "the slice at 33 mm is doubled, in IM. and IM."),
    ],
)
def test_a_missing_or_doubled_slice_is_named(tmp_path, kept, cause):
    datasets = slices(VOLUME)
    with pytest.raises(InputError, match=cause):
        read_image(write_series(tmp_path, [datasets[index] for index in kept]))


def test_rounded_positions_are_no_gap_but_a_change_of_step_is(tmp_path):
    datasets = slices(VOLUME)
    for number, dataset in enumerate(datasets):
        dataset.ImagePositionPatient[2] = round(0.625 * number, 1)
    assert read_image(write_series(tmp_path / "a", datasets)).grid.spacing[0] == pytest.approx(0.62)
    datasets[-1].ImagePositionPatient[2] = 3.4
    with pytest.raises(InputError, match=r"becomes 0\.9 mm"):
        read_image(write_series(tmp_path / "b", datasets))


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
    return with_pixels(dataset, SCAN.T[np.subtract(slice_numbers, 1)])


@pytest.mark.parametrize("affine", [AFFINE, AFFINE @ np.diag([1, 1, -1, 1]), CORONAL])
@pytest.mark.parametrize("slice_numbers", [(1, 2, 3, 4, 5), (5, 4, 3, 2, 1)])
def test_spect_lies_where_its_detector_says(tmp_path, affine, slice_numbers):
    image = read_image(save(spect(affine, slice_numbers), tmp_path / "a.dcm"))
    assert same_in_the_world(image, Image(SCAN, affine))
    assert_a_seg_lies_on(image, tmp_path / "seg.dcm")


def test_gated_spect_is_not_one_long_volume(tmp_path):
    with pytest.raises(InputError, match="is doubled"):
        read_image(save(spect(AFFINE, (1, 2, 3, 1, 2, 3)), tmp_path / "a.dcm"))


def ultrasound_region(units=3, step_cm=0.05):
    return item(PhysicalUnitsXDirection=units, PhysicalUnitsYDirection=3, PhysicalDeltaX=step_cm, PhysicalDeltaY=0.025)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"PixelSpacing": [0.25, 0.5], "ImagerPixelSpacing": [1, 1]}, (0.25, 0.5)),
        ({"ImagerPixelSpacing": [0.25, 0.5]}, (0.25, 0.5)),
        ({"ImagerPixelSpacing": [0.5, 1], "EstimatedRadiographicMagnificationFactor": 2}, (0.25, 0.5)),
        ({"NominalScannedPixelSpacing": [0.25, 0.5]}, (0.25, 0.5)),
        ({"SequenceOfUltrasoundRegions": [ultrasound_region(), ultrasound_region(units=4, step_cm=9)]}, (0.25, 0.5)),
        ({"SequenceOfUltrasoundRegions": [ultrasound_region(), ultrasound_region(step_cm=9)]}, None),
        ({"PixelSpacing": [0, 0]}, None),
        ({}, None),
    ],
)
def test_a_dicom_picture_is_in_mm_if_its_spacing_is_known(tmp_path, fields, expected):
    path = save(with_pixels(instance(uid.SecondaryCaptureImageStorage, **fields), PLANE), tmp_path / "a.dcm")
    image = read_image(path)
    assert spacing_of(path) == expected
    assert read_calibrated_grid(path).spacing == image.grid.spacing
    assert image.content_hash() == Image(PLANE).content_hash()
    assert image.grid.matches(Image(PLANE).grid)
