import csv
import json

import numpy as np
import pytest
from samples import AFFINE, TINY, picture, save, volume

import speckseg
from speckseg import Image, InputError


def test_both_kinds_of_model_learn(frame_model, volume_model):
    for folder in (frame_model, volume_model):
        assert json.loads((folder / "run/summary.json").read_text())["metrics"]["dice"]["mean"] > 0.85


def test_the_shared_files_hold_no_name_or_path(frame_model, pictures):
    shared = {"model.json", "weights.safetensors", "network.onnx", "close-up.onnx"}
    assert {path.name for path in frame_model.iterdir()} == shared | {"run"}
    for name in shared:
        content = (frame_model / name).read_bytes()
        assert not any(private in content for private in (b"secret", pictures.name.encode(), b"site-packages", b".py"))


def test_the_stored_split_is_a_data_set(frame_model, tmp_path):
    split = frame_model / "run/split.csv"
    with split.open() as file:
        held_out = {row["case"] for row in csv.DictReader(file) if row["split"] == "val"}
    assert set(speckseg.predict(frame_model, split, tmp_path, split="val").masks) == held_out
    scores = speckseg.evaluate(tmp_path, split, split="val")
    validated = json.loads((frame_model / "run/summary.json").read_text())
    assert scores["trained_on"] == 0
    assert scores["metrics"]["dice"]["mean"] == pytest.approx(validated["metrics"]["dice"]["mean"], abs=0.01)


def test_steps_and_seed_repeat_exactly(pictures, tmp_path):
    def weights(name, seed):
        speckseg.train(pictures, tmp_path / name, steps=6, seed=seed, config={"batch_size": 4}, **TINY)
        return (tmp_path / name / "weights.safetensors").read_bytes()

    assert weights("a", 1) == weights("b", 1) != weights("c", 2)


@pytest.mark.parametrize(
    ("network", "encoder"), [("cfanet", "test_resnet"), ("caranet", "test_convnext"), ("speck", "test_vit")]
)
def test_every_network_trains_on_slabs_and_exports_faithfully(volumes, tmp_path, network, encoder):
    config = {"patch": [40, 72]}
    speckseg.train(volumes, tmp_path, steps=3, network=network, encoder=encoder, pretrained=False, config=config)
    model = speckseg.load(tmp_path, precision="float32")
    in_torch = speckseg.load(tmp_path, "cpu", network, "float32")
    image = Image(volume(50)[0], AFFINE)
    assert (model.card.plan.preprocessing.view, model.card.steps) == ("slabs", 3)
    assert np.allclose(model.predict(image).probabilities, in_torch.predict(image).probabilities, atol=1e-3)


def test_a_model_is_not_overwritten_unasked(pictures, frame_model):
    with pytest.raises(InputError, match="--overwrite"):
        speckseg.train(pictures, frame_model, steps=1, **TINY)


def test_a_slow_download_costs_nothing_of_the_budget(pictures, tmp_path, monkeypatch):
    def download(_):
        clock_s[0] += 3600

    def train_model(audit, plan, settings, folder):
        raise TimeoutError(clock_s[0] - settings.started_at)

    clock_s = [0]
    monkeypatch.setattr("time.monotonic", lambda: clock_s[0])
    monkeypatch.setattr("speckseg.networks.encoder.published_weights", download)
    monkeypatch.setattr("speckseg.training.run.train_model", train_model)
    with pytest.raises(TimeoutError, match=r"^0$"):
        speckseg.train(pictures, tmp_path, budget="1m")
    assert clock_s == [3600]


def test_a_budget_too_small_to_train_in_is_refused(pictures, tmp_path):
    with pytest.raises(InputError, match="larger --budget"):
        speckseg.train(pictures, tmp_path, budget="0.1s", **TINY)


def test_a_run_folder_of_the_users_own_is_left_alone(pictures, tmp_path):
    save(tmp_path / "run/predictions/mine.png", picture(0)[1])
    with pytest.raises(InputError, match="did not write"):
        speckseg.train(pictures, tmp_path, steps=1, overwrite=True, **TINY)
