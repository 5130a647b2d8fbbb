import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import AFFINE, TINY, ball, picture, save, volume

import speckseg
from speckseg import Image, InputError
from speckseg.api.options import budget_seconds
from speckseg.inference.card import read_card
from speckseg.inference.model import Model
from speckseg.inference.torch_runtime import TorchRuntime, load_network
from speckseg.io.files import write_image
from speckseg.planning.audit import audit_dataset
from speckseg.planning.planner import make_plan
from speckseg.training import schedule
from speckseg.training.cache import cache_case
from speckseg.training.losses import total_loss
from speckseg.training.sampler import Sampler


def sampler_for(data, **overrides):
    audit = audit_dataset(data, None, overrides.pop("ignore", None), [], None)
    plan = make_plan(audit.fingerprint, {"intensity_jitter": 0} | overrides, 1)
    cases = [cache_case(case, audit.facts[case.name], audit.labels, plan) for case in audit.cases]
    return Sampler(cases, plan, len(audit.labels.classes), seed=0), cases


@pytest.mark.parametrize("damage", ["cut", "zeroed", "deleted"])
@pytest.mark.parametrize("part", ["image.npy", "classes.npy", "index.safetensors"])
def test_a_damaged_cache_entry_is_made_again(volumes, tmp_path, monkeypatch, part, damage):
    monkeypatch.setenv("SPECKSEG_CACHE", str(tmp_path))
    expected = sampler_for(volumes)[0].batch(0)
    for path in tmp_path.rglob(f"*.{part}"):
        content = path.read_bytes()
        half = content[: len(content) // 2]
        path.unlink()
        if damage != "deleted":
            path.write_bytes(half.ljust(len(content), b"\0") if damage == "zeroed" else half)
    batch = sampler_for(volumes)[0].batch(0)
    assert np.array_equal(batch.images, expected.images)
    assert np.array_equal(batch.targets, expected.targets)


@pytest.mark.parametrize("pool", [False, True])
@pytest.mark.parametrize("loss", ["dice-ce", "soft-dice", "structure", "structure-plain-ce", "area-boundary"])
def test_ignored_voxels_and_samples_do_not_dilute_a_loss(loss, pool):
    """One labelled patch scores the same alone as within a batch of which nineteen twentieths are ignored."""
    logits = torch.randn(2, 2, 64, 640, generator=torch.Generator().manual_seed(0))
    targets, weights = torch.zeros(2, 2, 64, 640), torch.zeros(2, 1, 64, 640)
    targets[0, 0, 20:30, 20:30] = weights[0, :, :, :64] = 1
    patch = np.s_[:1, :, :, :64]
    alone = total_loss(loss, [logits[patch]] * 3, targets[patch], None, pool)
    assert total_loss(loss, [logits] * 3, targets, weights, pool).item() == pytest.approx(alone.item(), rel=1e-4)


def test_both_kinds_of_model_learn(picture_model, volume_model):
    for folder in (picture_model, volume_model):
        assert json.loads((folder / "run/summary.json").read_text())["metrics"]["dice"]["mean"] > 0.85


def test_the_shared_files_hold_no_name_or_path(picture_model, pictures):
    assert {path.name for path in picture_model.iterdir()} == {
        "model.json",
        "weights.safetensors",
        "network.onnx",
        "run",
    }
    for name in ("model.json", "weights.safetensors", "network.onnx"):
        content = (picture_model / name).read_bytes()
        assert not any(private in content for private in (b"secret", pictures.name.encode(), b"site-packages", b".py"))


def test_the_stored_split_is_a_data_set(picture_model, tmp_path):
    split = picture_model / "run/split.csv"
    with split.open() as file:
        held_out = {row["case"] for row in csv.DictReader(file) if row["split"] == "val"}
    assert set(speckseg.predict(picture_model, split, tmp_path, split="val").masks) == held_out
    scores = speckseg.evaluate(tmp_path, split, split="val")
    validated = json.loads((picture_model / "run/summary.json").read_text())
    assert scores["trained_on"] == 0
    assert scores["metrics"]["dice"]["mean"] == pytest.approx(validated["metrics"]["dice"]["mean"], abs=0.01)


def test_steps_and_seed_repeat_exactly(pictures, tmp_path):
    def weights(name, seed):
        speckseg.train(pictures, tmp_path / name, steps=6, seed=seed, **TINY)
        return (tmp_path / name / "weights.safetensors").read_bytes()

    assert weights("a", 1) == weights("b", 1) != weights("c", 2)


@pytest.mark.parametrize(
    ("network", "encoder"), [("cfanet", "test_resnet"), ("caranet", "test_convnext"), ("speck", "test_vit")]
)
def test_every_network_trains_on_slabs_and_exports_faithfully(volumes, tmp_path, network, encoder):
    config = {"patch": [40, 72]}
    speckseg.train(volumes, tmp_path, steps=3, network=network, encoder=encoder, pretrained=False, config=config)
    model = speckseg.load(tmp_path, precision="float32")
    card, image = read_card(tmp_path), Image(volume(50)[0], AFFINE)
    runtime = TorchRuntime(load_network(card, tmp_path / "weights.safetensors"), "cpu", 2)
    runtime.bfloat16 = False
    assert (card.plan.view, card.steps) == ("slabs", 3)
    assert np.allclose(model.predict(image).probabilities, Model(card, runtime).predict(image).probabilities, atol=1e-3)


def test_a_model_is_not_overwritten_unasked(pictures, picture_model):
    with pytest.raises(InputError, match="--overwrite"):
        speckseg.train(pictures, picture_model, steps=1, **TINY)


def test_a_budget_too_small_to_train_in_is_refused(pictures, tmp_path):
    with pytest.raises(InputError, match="larger --budget"):
        speckseg.train(pictures, tmp_path, budget="0.1s", **TINY)


def test_budgets_need_a_unit():
    assert [budget_seconds(text) for text in ("90s", "10m", "1h30m", "2.5 min", 7)] == [90, 600, 5400, 150, 7]
    for text in ("10", "-1m", "0s", "soon"):
        with pytest.raises(InputError, match="no span of time"):
            budget_seconds(text)


def test_a_timed_schedule_stretches_to_a_new_reserve(monkeypatch):
    timed, shares = schedule.TimedSchedule(deadline=100, reserve_s=0), []
    for second in range(81):
        monkeypatch.setattr(schedule.time, "monotonic", lambda second=second: second)
        timed.reserve_s = 20 if second > 30 else 0
        shares.append(timed.share_done(second))
    assert shares[30] == pytest.approx(0.3)
    assert shares[79] < shares[80] == 1
    assert 0 < min(np.diff(shares)) <= max(np.diff(shares)) < 0.015


def test_a_speck_is_drawn_as_often_as_a_mass_and_lies_anywhere(tmp_path):
    mask = ball((600, 600), (150, 150), 25) | ball((600, 600), (450, 450), 2)
    save(tmp_path / "a.png", picture(0, (600, 600))[0])
    save(tmp_path / "a_mask.png", mask)
    sampler, _ = sampler_for(tmp_path, view="tiles", patch=(1, 96, 96), lesion_share=1, batch_size=20)
    targets = np.concatenate([sampler.batch(step).targets[:, 0] for step in range(15)])
    specks = targets[(targets.sum(axis=(1, 2)) < 30) & targets.any(axis=(1, 2))]
    assert 0.4 < len(specks) / len(targets) < 0.6
    assert np.std([np.argwhere(speck).mean(axis=0) for speck in specks], axis=0).min() > 18


@pytest.mark.parametrize("overrides", [{"view": "patches", "patch": (16, 24, 32)}, {"view": "slabs", "slice_axis": 1}])
def test_augmentation_keeps_image_and_mask_aligned(tmp_path, overrides):
    mask = volume(0)[1]
    mask[:2] = 4
    write_image(Image(100.0 * (mask == 1), AFFINE), tmp_path / "a.nii")
    write_image(Image(mask, AFFINE), tmp_path / "a_seg.nii")
    sampler, _ = sampler_for(tmp_path, ignore=4, flip_axes=(0, 1, 2), rotation_degrees=180, batch_size=32, **overrides)
    batch = sampler.batch(0)
    middle = batch.images[:, batch.images.shape[1] // 2]
    assert np.corrcoef(middle.ravel(), batch.targets.ravel())[0, 1] > 0.97
    assert batch.weights.min() == 0
    assert np.array_equal(batch.images, sampler.batch(0).images)


def test_the_cache_follows_the_files_content(volumes, tmp_path):
    data = shutil.copytree(volumes, tmp_path / "data")
    before = {case.image_file for case in sampler_for(data)[1]}
    image = speckseg.read_image(data / "masks/secret00.nii.gz")
    write_image(replace(image, array=np.roll(image.array, 1, 0)), data / "masks/secret00.nii.gz")
    after = sampler_for(data)[1]
    assert len({case.image_file for case in after} - before) == 1
    assert isinstance(after[0].open()[0].base, np.memmap)


def test_a_run_folder_of_the_users_own_is_left_alone(pictures, tmp_path):
    save(tmp_path / "run/predictions/mine.png", picture(0)[1])
    with pytest.raises(InputError, match="did not write"):
        speckseg.train(pictures, tmp_path, steps=1, overwrite=True, **TINY)
