"""What users stored must open in every later release. The folders under stored/ are never written again."""

import json
import shutil

import numpy as np
import pytest
from samples import STORED, dice

import speckseg
from speckseg.inference.manifest import read_manifest
from speckseg.model.runtimes.torch_runtime import TorchRuntime, load_network

FIRST = STORED / "format-1"


def test_a_format_1_model_predicts_as_it_did():
    model = speckseg.load(FIRST / "model", "cpu", precision="float32")
    result = model.predict(FIRST / "data/images/disc.png")
    stored = speckseg.read_image(FIRST / "predictions/probabilities/disc.png").array
    assert np.abs(255 * result.probabilities[0] - stored).max() < 1
    assert dice(result.mask == 255, speckseg.read_image(FIRST / "data/masks/disc.png").array == 255) > 0.9


def test_format_1_weights_fit_todays_network():
    model = speckseg.load(FIRST / "model", "cpu")
    in_torch = speckseg.Model(
        model.card, TorchRuntime(load_network(model.card, FIRST / "model/weights.safetensors"), "cpu", 2)
    )
    masks = [each.predict(FIRST / "data/images/disc.png").mask > 0 for each in (model, in_torch)]
    assert dice(*masks) > 0.98


def test_format_1_predictions_and_evaluations_open():
    assert len(read_manifest(FIRST / "predictions").masks["disc.png"].lesions) == 1
    scores = speckseg.evaluate(FIRST / "predictions", FIRST / "data")
    compared = speckseg.compare({"a": FIRST / "evaluation", "b": FIRST / "evaluation"})
    assert compared["metrics"]["dice"]["b"]["mean"] == pytest.approx(scores["metrics"]["dice"]["mean"], abs=1e-5)


@pytest.mark.parametrize("network", [None, "samples:two_layers"])
def test_a_format_2_ensemble_predicts_as_it_did(network):
    model = speckseg.load(STORED / "format-2/model", "cpu", network)
    stored = speckseg.read_image(STORED / "format-2/probabilities.png").array
    assert (model.card.members, model.card.plan.preprocessing.view, model.card.plan.network.options) == (
        2,
        "frames",
        {"width": 4},
    )
    assert np.abs(255 * model.predict(FIRST / "data/images/disc.png").probabilities[0] - stored).max() < 4


def test_older_models_keep_their_threshold_and_say_why_they_cannot_aim():
    model = speckseg.load(FIRST / "model", "cpu")
    (lesion,) = model.predict(FIRST / "data/images/disc.png").lesions
    (stored,) = read_manifest(FIRST / "predictions").masks["disc.png"].lesions
    assert (lesion.voxels, lesion.confidence) == (stored.voxels, pytest.approx(stored.confidence, abs=1e-3))
    with pytest.raises(speckseg.InputError, match="no validation curve"):
        model.aimed_at(sensitivity=0.9)


@pytest.mark.parametrize("network", [None, "speck"])
def test_a_format_4_model_predicts_as_it_did(network):
    folder = STORED / "format-4"
    model, stored = speckseg.load(folder / "model", "cpu", network), speckseg.read_image(folder / "probabilities.png")
    assert (model.card.plan.network.eight_bit, model.card.plan.network.options) == (True, {"coarse_head": True})
    assert np.abs(255 * model.predict(FIRST / "data/images/disc.png").probabilities[0] - stored.array).max() < 12


@pytest.mark.parametrize(
    ("release", "name", "other"),
    [
        ("format-1", "network.onnx", "format-3/model/network.onnx"),
        ("format-2", "network.onnx", "format-3/model/network.onnx"),
        ("format-4", "network-8bit.onnx", "format-2/model/network.onnx"),
        ("format-4", "weights.safetensors", "format-1/model/weights.safetensors"),
    ],
)
def test_another_models_file_is_refused(tmp_path, release, name, other):
    folder = shutil.copytree(STORED / release / "model", tmp_path / "model")
    shutil.copy(STORED / other, folder / name)
    with pytest.raises(speckseg.InputError, match=f"{name}.*not the file that this model was saved with"):
        speckseg.load(folder, "cpu")


@pytest.mark.parametrize(("name", "network"), [("network.onnx", None), ("weights.safetensors", "speck")])
def test_a_zeroed_block_is_refused(frame_model, tmp_path, name, network):
    folder = shutil.copytree(frame_model, tmp_path / "model", ignore=shutil.ignore_patterns("run"))
    with (folder / name).open("rb+") as file:
        file.seek((folder / name).stat().st_size // 2)
        file.write(bytes(64))
    with pytest.raises(speckseg.InputError, match=f"{name}.*damaged"):
        speckseg.load(folder, "cpu", network)


def test_a_format_3_model_predicts_as_it_did():
    folder = STORED / "format-3"
    model = speckseg.load(folder / "model", "cpu", precision="float32")
    stored = json.loads((folder / "lesions.json").read_text())
    for name, aimed in {"stored": model, "sensitive": model.aimed_at(sensitivity=1)}.items():
        found = [(lesion.voxels, lesion.confidence) for lesion in aimed.predict(folder / "disc.png").lesions]
        assert np.array(found) == pytest.approx(np.array(stored[name]), rel=0.01)


def assert_predicts_as_stored(model, image, probabilities_file):
    stored = speckseg.read_image(probabilities_file).array
    assert stored.max() > 200
    assert np.abs(255 * model.predict(image).probabilities[0] - stored).max() < 1


@pytest.mark.parametrize("network", [None, "samples:two_layers"])
def test_a_format_5_model_predicts_as_it_did(network):
    folder = STORED / "format-5"
    model = speckseg.load(folder / "model", "cpu", network, precision="float32")
    assert_predicts_as_stored(model, folder / "framed.png", folder / "probabilities.png")


@pytest.mark.parametrize("network", [None, "speck"])
def test_a_format_6_model_predicts_and_outlines_as_it_did(network, monkeypatch):
    folder = STORED / "format-6"
    model = speckseg.load(folder / "model", "cpu", network, precision="float32")
    image = FIRST / "data/images/disc.png"
    assert_predicts_as_stored(model, image, folder / "probabilities.png")
    # The stored outline is the network's own, and this box is far too wide to be filled.
    monkeypatch.setattr("speckseg.inference.outlining.by_close_ups.fitted_to_box", lambda logits, _: logits)
    outlined = model.outline(image, box=[(4, 4), (59, 75)]).mask
    assert dice(outlined > 0, speckseg.read_image(folder / "outline.png").array > 0) > 0.97


@pytest.mark.parametrize("network", [None, "samples:two_layers"])
def test_a_format_7_model_predicts_as_it_did_and_knows_its_series(network):
    folder = STORED / "format-7"
    model = speckseg.load(folder / "model", "cpu", network, precision="float32")
    assert_predicts_as_stored(model, folder / "scan.nii.gz", folder / "probabilities.nii.gz")
    assert (model.card.align, model.card.protocols[0].weightings) == ("grid", ("FLAIR",))
    assert model.card.training_range.appearances[0]


@pytest.mark.parametrize("network", [None, "samples:two_layers"])
def test_a_format_8_model_predicts_on_grown_tiles_as_it_did(network):
    folder = STORED / "format-8"
    model = speckseg.load(folder / "model", "cpu", network, precision="float32")
    assert_predicts_as_stored(model, STORED / "format-7/scan.nii.gz", folder / "probabilities.nii.gz")
