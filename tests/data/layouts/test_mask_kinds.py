import numpy as np
import pytest
from annotation_samples import audited, class_maps, truth, write, write_images
from samples import save, touch

from speckseg import InputError
from speckseg.data.layouts.discovery import find_dataset
from speckseg.data.masks.entries import class_name_of

FORMS = {
    "folders": ("train/image/{case}.jpg", "train/label/{kind}/{case}.tif"),
    "folders above the split": ("images/val/{case}.jpg", "masks/{kind}/val/{case}.png"),
    "named folders": ("images/{case}.jpg", "{kind}_masks/{case}.png"),
    "endings": ("images/{case}.jpg", "masks/{case}_{kind}.png"),
    "endings beside the image": ("{case}.jpg", "{case}_{kind}_mask.png"),
    "both": ("1. Images/a. Set/{case}.jpg", "2. All Groundtruths/a. Set/1. {kind}s/{case}_{kind}.tif"),
    "structures": ("{case}/ct.nii.gz", "{case}/segmentations/{kind}.nii.gz"),
    "structures beside the scan": ("{case}/{case}_ct.nii.gz", "{case}/{kind}_mask.nii.gz"),
    "a folder for each case": ("images/{case}.nii.gz", "masks/{case}/{kind}.nii.gz"),
}


@pytest.mark.parametrize(("image", "mask"), FORMS.values(), ids=FORMS)
def test_paths_name_the_classes(tmp_path, image, mask):
    kinds = ["cyst", "soft_exudate"]
    for case in ("s_01", "s_02"):
        touch(tmp_path, image.format(case=case), *(mask.format(case=case, kind=kind) for kind in kinds))
    dataset = find_dataset(tmp_path)
    assert not dataset.stray_masks
    assert {case.name: list(map(class_name_of, case.masks)) for case in dataset.cases} == {"s_01": kinds, "s_02": kinds}


def test_files_with_codes_for_names_are_single_lesions(tmp_path):
    touch(tmp_path, "a/images/a.png", "a/masks/0f1.png", "a/masks/7c2.png", "b/images/b.png", "b/masks/9d3.png")
    cases = find_dataset(tmp_path).cases
    assert [[mask.name for mask in case.masks] for case in cases] == [["0f1.png", "7c2.png"], ["9d3.png"]]


@pytest.mark.parametrize(("readers", "cause"), [(("rater1", "rater2"), "several readers"), ("AB", "as two readers")])
def test_readers_are_picked_and_never_merged(tmp_path, readers, cause):
    for number in write_images(tmp_path / "images", 3):
        for shift, reader in enumerate(readers[: 2 if number else 1]):
            save(tmp_path / f"masks/{reader}/f{number}.png", np.roll(truth(1), shift))
    with pytest.raises(InputError, match=cause):
        raise InputError(audited(tmp_path).problems[0])
    second = audited(tmp_path, readers[1])
    assert np.array_equal(class_maps(second)["f1"], np.roll(truth(1), 1))
    assert "f0.png: it has no mask" in second.problems[0]


def test_columns_name_the_classes_and_a_lesion_shows_inside_its_organ(tmp_path):
    organ = np.pad(np.ones((20, 36), np.uint8), 2)
    write_images(tmp_path, 2)
    save(tmp_path / "o.png", organ)
    save(tmp_path / "l.png", truth(1))
    text = "image,mask_Lesion,mask_organ_path,mask_quality\nf0.png,l.png,o.png,good\nf1.png,,o.png,poor\n"
    audit = audited(write(tmp_path / "t.csv", text))
    assert [entry.name for entry in audit.labels.classes] == ["Lesion", "organ"]
    assert np.array_equal(class_maps(audit)["f0"], 2 * organ - truth(1))
    assert "1 of 2 cases have no mask file of 'Lesion'" in audit.notes[0]
    save(tmp_path / "l.png", truth(2))
    assert "holds several (1, 2)" in audited(tmp_path / "t.csv").problems[0]
