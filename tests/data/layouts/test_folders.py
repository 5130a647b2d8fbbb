import json
from collections import Counter

import pytest
from public_layouts import write_brats, write_polyp, write_structseg, write_word
from samples import touch

import speckseg
from speckseg.data.layouts.discovery import find_dataset

LAYOUTS = {
    "two folders": {"masks/10.png": ["images/10.jpg"], "masks/2.png": ["images/2.jpg"]},
    "other words": {"Ground Truth/a.tif": ["Original/A.TIF"], "Ground Truth/b.tif": ["Original/b.tif"]},
    "suffixes": {"a_mask.png": ["a.png"], "a_1-Seg.png": ["a_1.png"]},
    "prefixes": {"mask_1.png": ["img_1.png"], "mask_2.png": ["img_2.png"]},
    "unknown suffix in a mask folder": {
        "masks/E_01_MA.png": ["images/E_01.jpg"],
        "masks/E_02_MA.png": ["images/E_02.jpg"],
    },
    "unknown suffix in one folder": {"E_01_MA.png": ["E_01.jpg"], "E_02_MA.png": ["E_02.jpg"]},
    "dots": {"labels/1.3.6.mha": ["scans/1.3.6.mha"], "labels/1.3.7.mha": ["scans/1.3.7.mha"]},
    "case folders": {
        f"HGG/{c}/{c}_seg.nii.gz": [f"HGG/{c}/{c}_t1.nii.gz", f"HGG/{c}/{c}_t1ce.nii.gz"] for c in ("p_1", "p_2")
    },
    "plain case folders": {"1/label.nii.gz": ["1/data.nii.gz"], "2/label.nii.gz": ["2/data.nii.gz"]},
    "named channels": {f"{c}/mask.nrrd": [f"{c}/adc.nrrd", f"{c}/t2.nrrd"] for c in "ab"},
    "a mask with a name of its own": {f"{c}/consensus_mask.nii": [f"{c}/FLAIR.nii"] for c in "ab"},
    "nnU-Net": {
        f"labelsTr/{c}.nii.gz": [f"imagesTr/{c}_0000.nii.gz", f"imagesTr/{c}_0001.nii.gz"] for c in ("a_001", "a_002")
    },
    "two trees": {f"Task1_GroundTruth/Set/I_0{n}.png": [f"Task1-2_Input/I_0{n}.jpg"] for n in (1, 2)},
    "video frames": {"masks/v_0000.png": ["images/v_0000.png"], "masks/v_0001.png": ["images/v_0001.png"]},
    "equal names": {"x/masks/1.png": ["x/images/1.png"], "y/masks/1.png": ["y/images/1.png"]},
    "split inside": {"masks/train/1.png": ["images/train/1.png"], "masks/val/1.png": ["images/val/1.png"]},
}


@pytest.mark.parametrize("pairs", LAYOUTS.values(), ids=LAYOUTS)
def test_files_pair_by_name(tmp_path, pairs):
    touch(tmp_path, *pairs, *(name for names in pairs.values() for name in names), "images/._1.png", "Thumbs.db")
    dataset = find_dataset(tmp_path)
    found = {case.mask: list(case.images.values()) for case in dataset.cases}
    assert found == {tmp_path / mask: [tmp_path / name for name in names] for mask, names in pairs.items()}
    assert len({case.name for case in dataset.cases}) == len(pairs)
    assert not dataset.stray_masks


def test_a_missing_file_shifts_no_pair(tmp_path):
    dataset = find_dataset(touch(tmp_path, "images/1.png", "images/2.png", "masks/2.png", "masks/3.png"))
    assert {case.name: case.mask for case in dataset.cases} == {"1": None, "2": tmp_path / "masks/2.png"}
    assert "3.png" in dataset.stray_masks[0]


def test_two_masks_for_one_image_are_a_problem(tmp_path):
    dataset = find_dataset(touch(tmp_path, "images/a.png", "masks/a.png", "masks_old/masks/a.png"))
    assert "several masks" in dataset.stray_masks[0]


@pytest.mark.parametrize(
    "description",
    [{"channel_names": {"0": "T2"}, "labels": {"tumour": 1}}, {"modality": {"0": "T2"}, "labels": {"1": "tumour"}}],
)
def test_dataset_json_names_channels_and_classes(tmp_path, description):
    touch(tmp_path, "imagesTr/a_0000.nii.gz", "labelsTr/a.nii.gz", "imagesTs/b_0000.nii.gz")
    (tmp_path / "dataset.json").write_text(json.dumps(description))
    dataset = find_dataset(tmp_path)
    assert [(case.name, list(case.images), case.split) for case in dataset.cases] == [
        ("a", ["T2"], "train"),
        ("b", ["T2"], "test"),
    ]
    assert dataset.class_names == {1: "tumour"}


@pytest.mark.parametrize(
    ("names", "count"),
    [
        (["amos_0006", "amos_0007"], 2),
        (["amos_0000", "amos_0001", "amos_0002"], 3),
        (["la_001_0000", "la_001_0001"], 1),
        (["a_0000", "a_0001", "b_0000", "b_0001"], 2),
    ],
)
def test_numbers_in_a_test_folder_are_cases_or_channels(tmp_path, names, count):
    assert len(find_dataset(touch(tmp_path, *(f"imagesTs/{name}.nii.gz" for name in names))).cases) == count


def test_polyp_benchmark(tmp_path):
    assert Counter(case.split for case in find_dataset(write_polyp(tmp_path)).cases) == {"train": 6, "test": 2}


@pytest.mark.parametrize(
    ("separator", "channels"), [("_", ["flair", "t1", "t1ce", "t2"]), ("-", ["t1c", "t1n", "t2f"])]
)
def test_brats(tmp_path, separator, channels):
    found = speckseg.inspect(write_brats(tmp_path, separator, channels), label=1)
    assert (found["cases"], found["groups"], found["problems"]) == (6, 6, [])
    assert sorted(found["channels"]) == channels


def test_structseg_and_word(tmp_path):
    found = speckseg.inspect(write_structseg(tmp_path / "s"), label=5)
    assert (found["groups"], found["lesions"]["count"]) == (5, 4)
    assert found["plan"]["windows"] != [[]]
    assert speckseg.inspect(write_word(tmp_path / "w"), label=12)["split"] == {"train": 3, "val": 1, "test": 2}
