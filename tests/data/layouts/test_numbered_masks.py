import pytest
from samples import touch

from speckseg.data.layouts.discovery import find_dataset, find_truth
from speckseg.data.layouts.table import write_table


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
        (["images/a.png", "masks/a.png", "masks/old/a.png"], "several masks"),
        (["a.png", "a_mask.png", "a_mask.jpg"], "several masks"),
        (["a.png", "a_mask.png", "b_mask_1.png"], "b_mask_1.png: this mask has no image"),
        (["images/a.png", "images/a_1.png", "masks/a.png", "masks/a_1.png", "masks/a_2.png"], "a_2.png: this mask"),
    ],
)
def test_other_masks_are_not_joined(tmp_path, names, cause):
    dataset = find_dataset(touch(tmp_path, *names))
    assert cause in dataset.stray_masks[0]
    assert not any(case.further_masks for case in dataset.cases)
