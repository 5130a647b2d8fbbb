import numpy as np
import PIL.Image
import pytest
from annotation_samples import audited, class_maps, truth, write, write_images
from samples import touch

from speckseg.data.labels.meaning import IGNORED
from speckseg.data.layouts.discovery import find_dataset
from speckseg.data.masks.entries import class_name_of


def test_monai_label_s_drafts_are_no_truth(tmp_path):
    touch(tmp_path, "a.nii.gz", "b.nii.gz", "labels/final/a.nii.gz", "labels/original/a.nii.gz")
    touch(tmp_path, "labels/original/b.nii.gz")
    final = {"info": {"label_info": [{"name": "spleen", "idx": 1}]}}
    write(tmp_path / "datastore_v2.json", {"objects": {"a": {"labels": {"final": final}}}})
    dataset = find_dataset(tmp_path)
    assert {case.name: case.mask for case in dataset.cases} == {"a": tmp_path / "labels/final/a.nii.gz", "b": None}
    assert dataset.class_names == {1: "spleen"}


def test_voc_gives_splits_names_and_a_void_label(tmp_path):
    home = tmp_path / "VOC2012"
    (home / "SegmentationClass").mkdir(parents=True)
    for number in write_images(home / "JPEGImages", 4, ".jpg")[1:]:
        mask = PIL.Image.fromarray(np.where(np.indices((24, 40))[0] == 10, 255, truth(number)).astype(np.uint8))
        mask.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0] + [9] * 3 * 252 + [224, 224, 192])
        mask.save(home / f"SegmentationClass/f{number}.png")
    for name, text in (("train", "f1\nf3"), ("trainval", "f1\nf2\nf3"), ("val", "f2")):
        write(home / f"ImageSets/Segmentation/{name}.txt", text)
    write(home / "class_names.txt", "_background_\npolyp\nulcer")
    audit = audited(tmp_path)
    assert {case.name: case.split for case in audit.cases} == {"f1": "train", "f2": "val", "f3": "train"}
    assert ([entry.name for entry in audit.labels.classes], audit.problems) == (["polyp", "ulcer"], [])
    assert (class_maps(audit)["f2"][10] == IGNORED).all()


SCANS = ["{0}/{1}/anat/{0}_{1}_FLAIR", "{0}/{1}/dwi/{0}_{1}_dwi", "{0}/{1}/func/{0}_{1}_task-rest_bold"]
BY_PRODUCTS = ["derivatives/prep/{0}/{1}/anat/{0}_{1}_" + end for end in ("desc-brain_mask", "desc-preproc_T1w")]


@pytest.mark.parametrize(
    ("masks", "channels", "classes"),
    [
        (["derivatives/{0}/{1}/{0}_{1}_msk"], ["FLAIR", "dwi"], [None]),
        (["{0}/{1}/anat/{0}_{1}_label-L_desc-lesion_mask"], ["FLAIR", "dwi"], [None]),
        (["derivatives/labels/{0}/{1}/anat/{0}_{1}_FLAIR_lesion-manual"], ["FLAIR"], [None]),
        (["derivatives/m/{0}/{0}_{1}_dseg", "derivatives/m/{0}/{0}_{1}_space-MNI_dseg"], ["FLAIR", "dwi"], [None]),
        (
            ["derivatives/m/{0}/{0}_{1}_FLAIR_label-" + end for end in ("SC_seg", "lesion_seg")],
            ["FLAIR"],
            ["SC", "lesion"],
        ),
        ([f"derivatives/{reader}/{{0}}/{{0}}_{{1}}_mask" for reader in "ab"], ["FLAIR", "dwi"], ["a", "b"]),
    ],
)
def test_bids(tmp_path, masks, channels, classes):
    sessions = [("sub-ab", "ses-1"), ("sub-ab", "ses-2"), ("sub-cd", "ses-1")]
    touch(tmp_path, *(f"{name.format(*pair)}.nii.gz" for pair in sessions for name in SCANS + BY_PRODUCTS + masks))
    dataset = find_dataset(tmp_path)
    assert [(case.name, case.group) for case in dataset.cases] == [("_".join(pair), pair[0]) for pair in sessions]
    assert not dataset.stray_masks
    for case in dataset.cases:
        assert (list(case.images), list(map(class_name_of, case.masks))) == (channels, classes)
        assert all(case.name in str(path) for path in (*case.images.values(), *case.masks))
