import numpy as np
import pytest
from annotation_samples import audited, truth
from samples import AFFINE, save, touch

from speckseg import Image, InputError
from speckseg.data.layouts.discovery import find_dataset, find_inputs, find_truth
from speckseg.io.files import write_image

NUMBERS = (14, 15, 28)


def fill(root, images, masks, others=()):
    for number in NUMBERS:
        noise = np.random.default_rng(number).integers(0, 255, (24, 40), np.uint8)
        regions = np.arange(60, dtype=np.uint8).reshape(12, 5).repeat(2, 0).repeat(8, 1)
        for patterns, array in ((images, noise), (masks, truth(1)), (others, regions)):
            for path in (root / pattern.format(number) for pattern in patterns):
                write_image(Image(array) if path.suffix == ".png" else Image(np.dstack([array] * 2), AFFINE), path)
    return root


@pytest.mark.parametrize(
    ("images", "mask", "others"),
    [
        (["pics/{}.png"], "drawn/{}.png", []),
        (["p{}/flair.nii"], "p{}/wmh.nii", []),
        (["p{}_ct.nii"], "p{}_nodule.nii", []),
        (["images/{}_training.png"], "manual/{}_manual1.png", []),
        (["1ADC/X_{}-V_01-ADC.nii", "2Z/Zmap_X_{}-V_01-smooth2mm.nii"], "3LABEL/X_{}-V_01_lesion.nii", []),
        (["t1/{}.nii", "t2/{}.nii"], "masks/{}.nii", []),
        (["images/{}.png"], "masks/{}.png", ["slic/{}.png"]),
        (["data/I_{}.png"], "truth/I_{}_Segmentation.png", ["data/I_{}_superpixels.png"]),
    ],
)
def test_content_and_the_varying_part_pair_files(tmp_path, images, mask, others):
    dataset = find_dataset(fill(tmp_path, images, [mask], others))
    found = [[*case.images.values(), *case.masks] for case in dataset.cases]
    assert found == [[tmp_path / pattern.format(number) for pattern in (*images, mask)] for number in NUMBERS]
    assert dataset.notes
    assert not dataset.stray_masks


def test_folders_that_were_channels_in_training_are_so_in_prediction(tmp_path):
    cases = find_inputs([fill(tmp_path, ["t1/a{}.nii", "t2/b{}.nii"], [])], ["t1", "t2"])
    assert [list(case.images) for case in cases] == [["t1", "t2"]] * 3


def test_overlays_are_neither_cases_nor_channels(tmp_path):
    dataset = find_dataset(fill(tmp_path, ["images/a{}.png", "images/a{}_overlay.png"], ["masks/a{}.png"]))
    assert [[path.name for path in case.images.values()] for case in dataset.cases] == [[f"a{n}.png"] for n in NUMBERS]


def test_a_second_folder_of_masks_is_not_taken_for_images(tmp_path):
    dataset = find_dataset(fill(tmp_path, ["images/{}.png"], ["masks/{}.png", "masks2/{}.png"]))
    assert len(dataset.cases) == 3
    assert "several masks" in dataset.stray_masks[0]


def test_another_patient_s_masks_do_not_pair(tmp_path):
    assert not any(case.mask for case in find_dataset(fill(tmp_path, ["a/P1_s{}.png"], ["b/P2_s{}.png"])).cases)


def test_two_folders_of_masks_are_no_images_and_masks(tmp_path):
    assert len(find_truth(fill(tmp_path, [], ["a/{}.png", "b/{}.png"])).cases) == 6


def test_when_nothing_pairs_the_files_are_named(tmp_path):
    save(touch(tmp_path, "rois/x.roi", "rois/y.roi") / "pics/a.png", truth(1))
    with pytest.raises(InputError, match=r"seen: 2 like rois/x.roi; pics/a.png\."):
        audited(tmp_path)


@pytest.mark.parametrize("name", ["bonbid", "lidc"])
def test_real_sets_pair_as_their_tables_do(real_data, name):
    def pairs(source):
        return {case.first_image: case.mask for case in find_dataset(source).cases}

    assert pairs(real_data / name) == pairs(real_data / name / "folds.csv")
