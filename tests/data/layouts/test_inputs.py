"""Every file under an input of `predict` is predicted, or named with the reason."""

import dicom_samples
import numpy as np
import pytest
from samples import STORED, picture, save, touch, write_volumes

import speckseg
from speckseg.core.image import Image
from speckseg.data.layouts.inputs import gather_inputs
from speckseg.io.files import write_image

MODEL = STORED / "format-4/model"


def gathered(folder, channels=("image",), dims=2, split=None):
    return gather_inputs([folder], channels, dims, split, None)


def reasons(folder, inputs):
    return {path.relative_to(folder).as_posix(): reason for path, reason in inputs.passed_over.items()}


@pytest.mark.parametrize(
    "names",
    [
        ["p1", "GT_0042", "polyp_sigmoid_seg", "label_7", "Seg 8 lesion"],
        ["p1", "p1_followup", "p2", "p2_followup"],
        ["p1", "p1_seg", "p1_seg_2"],
        ["GT_1", "GT_2"],
        ["images/a", "labels/a"],
        ["p1/p1_left", "p1/p1_right"],
    ],
)
def test_every_picture_is_a_case_whatever_its_name(tmp_path, names):
    files = [save(tmp_path / f"{name}.png", picture(seed)[0]) for seed, name in enumerate(names)]
    inputs = gathered(tmp_path)
    assert sorted(case.first_image for case in inputs.cases) == sorted(files)
    assert not inputs.passed_over


def test_a_mask_must_pair_and_hold_a_mask(tmp_path):
    image, mask = picture(0)
    save(tmp_path / "a.png", image)
    save(tmp_path / "b.png", image)
    for name in ("a_mask.png", "a_mask_1.png", "b_mask.jpg", "lonely_mask.png"):
        save(tmp_path / name, mask * np.uint8(255))
    inputs = gathered(tmp_path)
    assert [case.name for case in inputs.cases] == ["a", "b", "lonely_mask"]
    assert reasons(tmp_path, inputs) == dict.fromkeys(("a_mask.png", "a_mask_1.png", "b_mask.jpg"), "a mask")


def test_channels_with_a_masks_name_make_a_case(tmp_path):
    touch(tmp_path, "GT_1_t1.nii", "GT_1_t2.nii", "a_t1.nii", "a_t2.nii")
    assert {case.name: list(case.images) for case in gathered(tmp_path, ["t1", "t2"], 3).cases} == {
        name: ["t1", "t2"] for name in ("a", "GT_1")
    }


def test_all_other_files_have_a_reason(tmp_path):
    write_volumes(tmp_path / "train", 1)
    write_image(Image(np.zeros((4, 4, 4), np.int16), np.eye(4)), tmp_path / "test/scan.mhd")
    touch(tmp_path, "notes.txt", "film.mp4", "more.zip", "out/predictions.json", ".DS_Store", "Thumbs.db")
    inputs = gathered(tmp_path, dims=3, split="test")
    assert ([case.first_image.name for case in inputs.cases], inputs.failures) == (["scan.mhd"], [])
    expected = {
        "train/images/secret00.nii.gz": "outside the chosen split",
        "train/masks/secret00.nii.gz": "a mask",
        "notes.txt": "not an image",
        "film.mp4": "a video",
        "more.zip": "an archive",
        "out": "speckseg's output",
    }
    found = reasons(tmp_path, inputs)
    assert found.keys() == expected.keys()
    assert all(words in found[name] for name, words in expected.items())


def test_a_dicom_scout_is_named_and_slices_are_not(tmp_path):
    scout, *slices = dicom_samples.slices(np.random.default_rng(0).integers(0, 999, (8, 8, 4), np.int16))
    scout.ImageType = ["ORIGINAL", "PRIMARY", "LOCALIZER"]
    dicom_samples.save(scout, tmp_path / "scout.dcm")
    for number, dataset in enumerate(slices):
        dicom_samples.save(dataset, tmp_path / f"segmentation/{number}.dcm")
    inputs = gathered(tmp_path, dims=3)
    assert [case.first_image for case in inputs.cases] == [tmp_path / "segmentation"]
    assert reasons(tmp_path, inputs) == {"scout.dcm": "a DICOM scout or screenshot"}


def test_an_image_that_cannot_be_read_is_a_failure(tmp_path):
    save(tmp_path / "in/GT_1.png", picture(0)[0])
    touch(tmp_path / "in", "phone.HEIC", "notes.txt")
    done = speckseg.predict(MODEL, tmp_path / "in", tmp_path / "out")
    assert (list(done.masks), list(done.passed_over)) == (["GT_1"], [tmp_path / "in/notes.txt"])
    assert ["phone.HEIC" in failure for failure in done.failures] == [True]
