import numpy as np
from dicom_samples import AFFINE, SCAN, identity, save, slices, write_series

from speckseg import Image, read_image
from speckseg.data.channels import read_case_image
from speckseg.data.layouts.discovery import find_dataset, find_inputs
from speckseg.io.files import write_image


def test_echoes_are_the_same_channels_in_every_patient(tmp_path):
    for patient, prefixes in (("anna", "AB"), ("ben", "BA")):
        shared = identity(patient) | {"Modality": "MR"}
        for echo, prefix in enumerate(prefixes, 1):
            write_series(tmp_path / patient, slices(SCAN + echo, EchoNumbers=echo, **shared), prefix)
        write_image(Image(np.ones_like(SCAN), AFFINE), tmp_path / patient / "seg.nii.gz")
    dataset = find_dataset(tmp_path)
    assert dataset.channel_names() == ["image"]
    for mask in tmp_path.glob("*/seg.nii.gz"):
        mask.unlink()
    for cases in (dataset.cases, *(find_inputs([tmp_path], names, 3) for names in (["image"], ["MR-3", "MR-3-2"]))):
        offsets = [read_case_image(case).array[0, 0, 0] - SCAN[0, 0, 0] for case in cases]
        assert np.array_equal(offsets, [[1, 2], [1, 2]])


def test_slices_are_pictures_if_masks_are_named_after_them(tmp_path):
    for number, dataset in enumerate(slices(SCAN)):
        picture = read_image(save(dataset, tmp_path / f"images/{number}.dcm"))
        write_image(picture, tmp_path / f"masks/{number}.nii.gz")
    pairs = [(case.first_image.name, case.mask.name) for case in find_dataset(tmp_path).cases]
    assert pairs == [(f"{number}.dcm", f"{number}.nii.gz") for number in range(5)]
