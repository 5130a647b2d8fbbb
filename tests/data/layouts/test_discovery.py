import json

import pytest
from samples import picture, save, touch

from speckseg import InputError
from speckseg.data.layouts.discovery import find_dataset, find_inputs, find_truth
from speckseg.data.layouts.table import write_table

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
    dataset = find_dataset(touch(tmp_path, "images/a.png", "masks/a_MA.png", "masks/a_HE.png"))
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


def test_patients_are_read_from_names(tmp_path):
    touch(
        tmp_path, *(f"{part}/patient{p}_frame{f}.png" for part in ("images", "masks") for p in (1, 12) for f in (1, 2))
    )
    assert sorted(case.group for case in find_dataset(tmp_path).cases) == ["patient1"] * 2 + ["patient12"] * 2


def test_inputs_group_by_the_models_channels(tmp_path):
    touch(tmp_path, "a_t1.nii", "a_t2.nii", "b_t1.nii", "b_t2.nii")
    for sources in ([tmp_path], sorted(tmp_path.iterdir())):
        assert {case.name: list(case.images) for case in find_inputs(sources, ["t1", "t2"])} == {
            n: ["t1", "t2"] for n in "ab"
        }


def test_inputs_pass_over_earlier_output(tmp_path):
    touch(tmp_path, "a.png", "out/a.png", "out/predictions.json")
    assert [case.first_image for case in find_inputs([tmp_path], ["image"])] == [tmp_path / "a.png"]


CLEAN = "image,mask,group,fold\ni/a.png,m/a.png,p1,0\ni/b.png,m/b.png,p2,1\n"
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "letter case and spaces": CLEAN.replace("image,mask,group,fold", "Image , MASK,Patient ID,Fold").replace(
        "p1", " P1"
    ),
    "title and empty rows": "Image list\n,,,\n\n" + CLEAN + ",,,\n",
    "backslashes and decimals": CLEAN.replace("/", "\\").replace(",0\n", ",0.0\n"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_reads_as_people_save_it(tmp_path, text):
    (tmp_path / "clean.csv").write_text(CLEAN)
    (tmp_path / "saved.csv").write_bytes(text.encode())
    cases = find_dataset(tmp_path / "saved.csv").cases
    assert cases == find_dataset(tmp_path / "clean.csv").cases
    assert (cases[0].mask, cases[0].group, cases[1].fold) == (tmp_path / "m/a.png", "p1", 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"file,mask\na.png,b.png", "no header"),
        (b"image,mask,split\na.png,b.png,later", "line 2: the split is 'later'"),
        (b"image,mask\na.png,b.png\na.png,c.png", "listed 2 times"),
        (b"image,mask,mask\na.png,b.png,c.png", "two columns"),
        (b"image,mask\na,1.png,b.png", "more cells"),
    ],
)
def test_a_faulty_table_names_the_cause(tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        find_dataset(tmp_path / "t.csv")


def test_a_written_table_keeps_formulas_as_text(tmp_path):
    cases = find_dataset(touch(tmp_path, "images/=1+1.png", "masks/=1+1.png")).cases
    write_table(tmp_path / "t.csv", cases)
    assert "\n'=1+1," in (tmp_path / "t.csv").read_text()
    assert find_dataset(tmp_path / "t.csv").cases == cases


def test_many_folders_are_patients_and_a_few_are_sources(tmp_path):
    for count, groups in ((3, 0), (5, 5)):
        names = [
            f"{folder}/{number}{end}.png" for folder in "abcde"[:count] for number in "12" for end in ("", "_mask")
        ]
        cases = find_dataset(touch(tmp_path / str(count), *names)).cases
        assert len({case.group for case in cases} - {None}) == groups


@pytest.mark.parametrize(
    ("image", "masks"),
    [
        ("benign (1).png", ["benign (1)_mask.png", "benign (1)_mask_1.png", "benign (1)_mask_2.png"]),
        ("a_1.png", ["a_1_mask_2.png", "a_1_mask_10.png"]),
        ("a.png", ["a-seg.png", "a-seg2.png"]),
        ("a.png", ["a_mask.png", "a_mask (2).png"]),
        ("a.png", ["mask_a.png", "mask_a_1.png"]),
        ("images/a.png", ["masks/a_mask.png", "masks/a_mask_1.png"]),
        ("images/a_7.png", ["masks/a_7.png", "masks/a_7_1.png"]),
        ("images/a.png", ["masks/a_1.png", "masks/a_2.png"]),
        ("images/a.png", ["masks/a_lesion1.png", "masks/a_lesion2.png"]),
        ("a/image.nii", ["a/mask.nii", "a/mask_1.nii"]),
        ("a/a_t1.nii", ["a/a_seg.nii", "a/a_seg_1.nii"]),
    ],
)
def test_numbered_masks_belong_to_one_case(tmp_path, image, masks):
    dataset = find_dataset(touch(tmp_path, image, *masks))
    (case,) = dataset.cases
    assert [case.mask, *case.further_masks] == [tmp_path / mask for mask in masks]
    assert not dataset.stray_masks
    write_table(tmp_path / "t.csv", [case])
    assert find_dataset(tmp_path / "t.csv").cases == find_truth(tmp_path).cases == [case]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["images/a.png", "masks/a_rater1.png", "masks/a_rater2.png"], "several masks"),
        (["a.png", "a_mask.png", "a_mask.jpg"], "several masks"),
        (["a.png", "a_mask.png", "b_mask_1.png"], "b_mask_1.png: this mask has no image"),
        (["images/a.png", "images/a_1.png", "masks/a.png", "masks/a_1.png", "masks/a_2.png"], "a_2.png: this mask"),
    ],
)
def test_other_masks_are_not_joined(tmp_path, names, cause):
    dataset = find_dataset(touch(tmp_path, *names))
    assert cause in dataset.stray_masks[0]
    assert not any(case.further_masks for case in dataset.cases)


def test_a_folder_of_masks_alone_loses_none(tmp_path):
    for name in ("a/x_mask", "a/x_mask_1", "a/y_mask", "b/p1", "b/p1_followup", "c/liver_seg_1", "c/liver_seg_2"):
        save(tmp_path / f"{name}.png", picture(0)[1])
    found = {name: {case.name: len(case.further_masks) for case in find_truth(tmp_path / name).cases} for name in "abc"}
    assert found == {
        "a": {"x_mask": 1, "y_mask": 0},
        "b": {"p1": 0, "p1_followup": 0},
        "c": {"liver_seg_1": 0, "liver_seg_2": 0},
    }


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


def test_a_split_under_another_title_is_still_the_split(tmp_path):
    (tmp_path / "t.csv").write_text("image,label,Subset\na.png,b.png,Training\nc.png,d.png,test")
    assert [(case.mask.name, case.split) for case in find_dataset(tmp_path / "t.csv").cases] == [
        ("b.png", "train"),
        ("d.png", "test"),
    ]


def test_numbered_files_are_channels_only_for_a_model_of_several(tmp_path):
    touch(tmp_path, "a_0000.nii", "a_0001.nii")
    assert [len(find_inputs([tmp_path], channels)) for channels in (["T2", "ADC"], ["image"])] == [1, 2]
