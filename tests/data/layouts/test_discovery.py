from samples import picture, save, touch

from speckseg.data.layouts.discovery import find_dataset, find_inputs, find_truth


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


def test_many_folders_are_patients_and_a_few_are_sources(tmp_path):
    for count, groups in ((3, 0), (5, 5)):
        names = [
            f"{folder}/{number}{end}.png" for folder in "abcde"[:count] for number in "12" for end in ("", "_mask")
        ]
        cases = find_dataset(touch(tmp_path / str(count), *names)).cases
        assert len({case.group for case in cases} - {None}) == groups


def test_a_folder_of_masks_alone_loses_none(tmp_path):
    for name in ("a/x_mask", "a/x_mask_1", "a/y_mask", "b/p1", "b/p1_followup", "c/liver_seg_1", "c/liver_seg_2"):
        save(tmp_path / f"{name}.png", picture(0)[1])
    found = {name: {case.name: len(case.further_masks) for case in find_truth(tmp_path / name).cases} for name in "abc"}
    assert found == {
        "a": {"x_mask": 1, "y_mask": 0},
        "b": {"p1": 0, "p1_followup": 0},
        "c": {"liver_seg_1": 0, "liver_seg_2": 0},
    }


def test_numbered_files_are_channels_only_for_a_model_of_several(tmp_path):
    touch(tmp_path, "a_0000.nii", "a_0001.nii")
    assert [len(find_inputs([tmp_path], channels)) for channels in (["T2", "ADC"], ["image"])] == [1, 2]
