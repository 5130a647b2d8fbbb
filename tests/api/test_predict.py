import csv
import json
import shutil

import nibabel
import numpy as np
import pytest
from samples import AFFINE, ORIENTATIONS, dice, picture, reoriented, save, volume

import speckseg
from speckseg import Image, InputError
from speckseg.io.files import write_image
from speckseg.model.card import read_card


def test_masks_lie_on_the_inputs_grid_in_all_48_orientations(volume_model, tmp_path):
    scan, truth = (Image(array, AFFINE) for array in volume(99))
    for number, orientation in enumerate(ORIENTATIONS):
        write_image(reoriented(scan, *orientation), tmp_path / "in" / f"{number}.nii.gz")
    speckseg.predict(volume_model, tmp_path / "in", tmp_path / "out")
    expected = Image(speckseg.load(volume_model).predict(scan).mask, AFFINE)
    assert min(dice(expected.array == label, truth.array == label) for label in (1, 4)) > 0.8
    for number, orientation in enumerate(ORIENTATIONS):
        written, source = (nibabel.load(tmp_path / folder / f"{number}.nii.gz") for folder in ("out", "in"))
        assert np.array_equal(written.affine, source.affine)
        assert np.array_equal(written.dataobj, reoriented(expected, *orientation).array)


@pytest.mark.parametrize("ending", [".nrrd", ".mhd", ".nii"])
def test_a_volume_keeps_its_name_and_format(volume_model, tmp_path, ending):
    scan, truth = volume(98)
    write_image(Image(scan.repeat(2, axis=0), AFFINE @ np.diag([0.5, 1, 1, 1])), tmp_path / f"a.b{ending}")
    speckseg.predict(volume_model, tmp_path / f"a.b{ending}", tmp_path / "out", probabilities=True)
    mask = speckseg.read_image(tmp_path / "out" / f"a.b{ending}")
    assert mask.grid.matches(speckseg.read_image(tmp_path / f"a.b{ending}").grid)
    assert dice(mask.array == 4, truth.repeat(2, axis=0) == 4) > 0.75
    assert np.all(speckseg.read_image(tmp_path / "out/probabilities/4" / f"a.b{ending}").array[mask.array == 4] > 0.24)


def test_arrays_of_any_size_grey_or_with_alpha(frame_model):
    model, (image, truth) = speckseg.load(frame_model), picture(77, (90, 101), (12, 15))
    for result in model.stream(iter([image, image[..., 0], np.dstack([image, image[..., 0] | 255]), image / 255])):
        assert set(np.unique(result.mask)) == {0, 255}
        assert dice(result.mask > 0, truth) > 0.8
    assert model.predict(image).lesions[0].centre[:2] == pytest.approx(np.argwhere(truth).mean(axis=0)[::-1], abs=1.5)


@pytest.mark.parametrize(("unit", "pixel_size_mm"), [("px", (0.1, 0.1)), ("mm", None)])
def test_a_calibration_that_the_image_or_the_model_lacks_leaves_the_scale(frame_model, unit, pixel_size_mm):
    card, step = read_card(frame_model), 1 if unit == "px" else 0.1
    tiles = {"view": "tiles", "spacing": (1, step, step), "second_look_zoom": 1, "second_look_doubt": 1}
    known = card.training_range.model_copy(update={"unit": unit, "spacing": (step, step)})
    card = card.model_copy(update={"plan": card.plan.with_settings(**tiles), "training_range": known})
    model = speckseg.Model(card, lambda patches: patches[:, :1])
    model._runtime.batch_size = 1
    assert model.predict(Image(picture(0)[0], pixel_size_mm=pixel_size_mm)).maps.working.shape == (1, 64, 80)


def test_an_empty_result_is_valid(volume_model):
    result = speckseg.load(volume_model).predict(Image(np.zeros((20, 20, 20)), AFFINE))
    assert (result.mask.any(), result.lesions) == (False, [])


def test_a_wrong_kind_of_image_is_refused(frame_model, volume_model):
    with pytest.raises(InputError, match=r"speckseg\.Image\(array, affine\)"):
        speckseg.load(volume_model).predict(volume(0)[0])
    with pytest.raises(InputError, match="model is 2D"):
        speckseg.load(frame_model).predict(Image(volume(0)[0], AFFINE))
    with pytest.raises(InputError, match="2 channel"):
        speckseg.load(volume_model).predict(Image(np.zeros((9, 9, 9, 2)), AFFINE))


def test_one_bad_file_stops_no_other(frame_model, tmp_path, cli):
    save(tmp_path / "in/x/=a.jpg", picture(70)[0])
    save(tmp_path / "in/y/=a.jpg", picture(71)[0])
    (tmp_path / "in/bad.png").write_bytes(b"x")
    outcome = cli("predict", frame_model, tmp_path / "in", "-o", tmp_path / "out")
    assert outcome.status == 1
    assert "bad.png" in outcome.err
    assert sorted(path.name for path in (tmp_path / "out").glob("*.png")) == ["x_=a.png", "y_=a.png"]
    with (tmp_path / "out/lesions.csv").open() as file:
        assert {row["case"] for row in csv.DictReader(file)} == {"x_=a", "y_=a"}


def test_inputs_and_true_masks_are_never_overwritten(frame_model, pictures, tmp_path):
    data = shutil.copytree(pictures, tmp_path / "data")
    before = {path: path.read_bytes() for path in data.rglob("*.png")}
    for output in ("images", "masks"):
        with pytest.raises(InputError, match="not overwritten"):
            speckseg.predict(frame_model, data, data / output)
    with pytest.raises(InputError, match="never overwritten"):
        speckseg.load(frame_model).predict(data / "images/secret00.png").save(data / "images/secret00.png")
    assert {path: path.read_bytes() for path in data.rglob("*.*")} == before


def test_a_second_run_adds_cases_and_drops_stale_maps(frame_model, pictures, tmp_path):
    first, second = sorted((pictures / "images").iterdir())[:2]
    speckseg.predict(frame_model, [first, second], tmp_path, probabilities=True)
    speckseg.predict(frame_model, second, tmp_path)
    assert first.stem in (tmp_path / "lesions.csv").read_text()
    assert [path.name for path in (tmp_path / "probabilities").iterdir()] == [first.name]


def test_training_cases_are_marked_and_evaluate_says_so(frame_model, pictures, tmp_path, cli):
    speckseg.predict(frame_model, pictures, tmp_path)
    outcome, trained = cli("evaluate", tmp_path, pictures, "--json"), len(read_card(frame_model).training_hashes)
    assert outcome.json["trained_on"] == trained
    assert f"trained on {trained} of these cases" in outcome.err


def test_channels_are_found_by_name(tmp_path):
    for number in range(4):
        scan, mask = volume(number)
        for name, array in {"t1": scan, "t2": -scan, "flair": scan[::-1], "seg": mask}.items():
            write_image(Image(array, AFFINE), tmp_path / f"data/c{number}/c{number}_{name}.nii")
    model = speckseg.train(tmp_path / "data", tmp_path / "model", steps=2, channel=["t2", "t1"], label="both=4,1")
    assert np.array_equal(model.predict(tmp_path / "data/c3").image.array, np.stack([scan, -scan], axis=-1))
    (tmp_path / "data/c0/c0_t2.nii").unlink()
    done = speckseg.predict(model, tmp_path / "data", tmp_path / "out")
    assert [path.name for path in done.masks.values()] == ["c1.nii", "c2.nii", "c3.nii"]
    assert "t1, t2 are needed" in done.failures[0]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.json", "{", "damaged"),
        ("model.json", json.dumps({"format_version": 99}), "Upgrade"),
        ("network.onnx", "x", "damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_named(frame_model, tmp_path, name, content, cause):
    folder = shutil.copytree(frame_model, tmp_path / "model")
    (folder / name).write_text(content)
    with pytest.raises(InputError, match=cause):
        speckseg.load(folder, "cpu")


def test_a_channel_is_picked_inside_a_4d_file(tmp_path):
    for number in range(3):
        scan, mask = volume(number)
        write_image(Image(np.stack([-scan, scan, 0 * scan], axis=-1), AFFINE), tmp_path / f"imagesTr/c{number}.nii")
        write_image(Image(mask, AFFINE), tmp_path / f"labelsTr/c{number}.nii")
    (tmp_path / "dataset.json").write_text(json.dumps({"modality": {"0": "FLAIR", "1": "t1gd", "2": "T2w"}}))
    with pytest.raises(InputError, match="Did you mean 't1gd'"):
        speckseg.inspect(tmp_path, channel="t1g")
    model = speckseg.train(tmp_path, tmp_path / "model", steps=1, channel="T1GD")
    assert model.card.plan.preprocessing.channels == 1
    assert np.array_equal(model.predict(tmp_path / "imagesTr/c2.nii").image.array[..., 0], scan)


def test_align_reaches_the_reader_and_ends_a_resume(volume_model, volumes, tmp_path, monkeypatch):
    asked, predict = [], speckseg.Model.predict
    monkeypatch.setattr(speckseg.Model, "predict", lambda self, case: asked.append(case.align) or predict(self, case))
    for align in (None, "grid", "grid"):
        speckseg.predict(volume_model, volumes / "images/secret00.nii.gz", tmp_path, align=align, resume=True)
    assert asked == [None, "grid"]
    with pytest.raises(InputError, match="Did you mean 'rigid'"):
        speckseg.predict(volume_model, volumes, tmp_path, align="rigd")
