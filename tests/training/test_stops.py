"""Stops, kills, full disks and runs that go wrong."""

import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from samples import STORED, TINY, dice, picture, save, write_frames

import speckseg
from speckseg import InputError
from speckseg.core.ownership import RECORD_FILE
from speckseg.core.storage import exclusive
from speckseg.inference.manifest import read_manifest
from speckseg.inference.outputs import PredictionWriter
from speckseg.model.card import read_card
from speckseg.training.callbacks import checkpointing
from speckseg.training.checkpoint import read_state
from speckseg.training.learner import Learner

KILLS = int(os.environ.get("SPECKSEG_KILLS", "2"))
COMMAND = [sys.executable, "-m", "speckseg"]


def weights(folder):
    return (folder / "weights.safetensors").read_bytes()


@pytest.fixture
def before_step(monkeypatch):
    """Give it a function of the step and the batch, to be called before each update."""
    learn = Learner.learn

    def install(action):
        def learning(learner, batch, step, share):
            action(step, batch)
            return learn(learner, batch, step, share)

        monkeypatch.setattr(Learner, "learn", learning)

    return install


@pytest.mark.parametrize(
    "options",
    [
        TINY | {"config": {"batch_size": 4}},
        {
            "network": "ccbanet",
            "encoder": "test_resnet",
            "pretrained": False,
            "recipe": "resunet-mod",
            "config": {"patch": [64, 64], "batch_size": 2},
        },
        TINY | {"folds": 2, "config": {"optimiser": "sgd", "batch_size": 4}},
    ],
    ids=["adamw", "dropout and nadam", "folds and sgd"],
)
def test_a_signal_leaves_a_checkpoint_that_ends_in_the_same_weights(pictures, tmp_path, before_step, options):
    speckseg.train(pictures, tmp_path / "whole", steps=5, seed=3, **options)
    updates, stop_at = [], 7 if "folds" in options else 2
    before_step(lambda *_: (updates.append(0), len(updates) == stop_at and signal.raise_signal(signal.SIGTERM)))
    with pytest.raises(SystemExit, match="143"):
        speckseg.train(pictures, tmp_path / "parts", steps=5, seed=3, **options)
    for changed, cause in (({}, "unfinished training"), ({"resume": True, "steps": 6}, "differs in steps")):
        with pytest.raises(InputError, match=cause):
            speckseg.train(pictures, tmp_path / "parts", **{"steps": 5} | changed)
    for _ in range(2):
        speckseg.train(pictures, tmp_path / "parts", resume=True)
    assert len(updates) in ((10, 15) if "folds" in options else (5,))  # A fold of under 2 s has no checkpoint.
    assert weights(tmp_path / "parts") == weights(tmp_path / "whole")
    assert not list(tmp_path.rglob("checkpoint*"))


def test_a_budget_counts_the_time_already_spent_and_changed_data_is_refused(tmp_path, before_step):
    data = write_frames(tmp_path / "data", 6)
    before_step(lambda step, _: step == 3 and signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        speckseg.train(data, tmp_path / "model", budget="1h", **TINY)
    checkpoint = tmp_path / "model/run/checkpoint.safetensors"
    first = read_state(checkpoint)
    before_step(lambda step, _: step == 6 and signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        speckseg.train(data, tmp_path / "model", resume=True)
    second = read_state(checkpoint)
    assert (first.step, second.step) == (4, 7)
    assert second.left_s < first.left_s < 3600
    assert second.share_done > first.share_done > 0
    for number in range(2):
        save(data / f"masks/secret0{number}.png", picture(9)[1])
    with pytest.raises(InputError, match="training cases have changed"):
        speckseg.train(data, tmp_path / "model", resume=True)


def killed_at_random(arguments, has_begun, span_s, kills, after_each):
    """Kill the command soon after it has begun its work, or now and then while it starts, and then let it finish."""
    chance, landed = random.Random(0), 0
    for _ in range(kills):
        begun = has_begun()
        with subprocess.Popen([*COMMAND, *map(str, arguments), "--resume"], stderr=subprocess.DEVNULL) as process:
            while chance.random() > 0.001 and has_begun() == begun and process.poll() is None:
                time.sleep(0.01)
            time.sleep(chance.uniform(0, span_s) if landed else 0.05)
            landed += process.poll() is None
            process.kill()
        after_each()
    subprocess.run([*COMMAND, *map(str, arguments), "--resume"], check=True, capture_output=True)
    return landed


def modified(path):
    return path.stat().st_mtime_ns if path.exists() else 0


def test_training_that_is_killed_at_random_ends_in_the_same_weights(volumes, tmp_path):
    (tmp_path / "c.toml").write_text("batch_size = 2")
    kills, parts = KILLS // 2, tmp_path / "parts"
    arguments = ["train", volumes, "--steps", 70 * kills, "--config", tmp_path / "c.toml", "-o"]
    subprocess.run([*COMMAND, *map(str, arguments), tmp_path / "whole"], check=True, capture_output=True)
    checkpoint = parts / "run/checkpoint.safetensors"
    landed = killed_at_random(
        [*arguments, parts], lambda: modified(checkpoint), 1.0, kills, lambda: read_state(checkpoint)
    )
    print(f"{landed} of {kills} kills landed")
    assert landed
    assert weights(parts) == weights(tmp_path / "whole")
    assert {path.name for path in parts.rglob("*")} == {path.name for path in (tmp_path / "whole").rglob("*")}


def test_prediction_that_is_killed_at_random_leaves_whole_masks_only(frame_model, tmp_path):
    kills, parts = KILLS // 2, tmp_path / "parts"
    for number in range(150 * kills):
        save(tmp_path / f"in/{number}.jpg", np.kron(picture(number)[0], np.ones((4, 4, 1), np.uint8)))
    speckseg.predict(frame_model, tmp_path / "in", tmp_path / "whole")

    def all_whole():
        read_manifest(parts)
        assert all(
            path.read_bytes() == (tmp_path / "whole" / path.name).read_bytes() for path in parts.glob("[!.]*.png")
        )

    arguments = ["predict", frame_model, tmp_path / "in", "-o", parts]
    landed = killed_at_random(arguments, lambda: modified(parts / "lesions.csv"), 1.4, kills, all_whole)
    print(f"{landed} of {kills} kills landed")
    assert landed
    resumed, whole = (
        {path.name: path.read_bytes() for path in folder.iterdir() if path.name != RECORD_FILE}
        for folder in (parts, tmp_path / "whole")
    )
    assert resumed == whole


def test_a_resumed_prediction_redoes_only_what_is_missing_or_changed(frame_model, tmp_path, monkeypatch):
    images, written, write = write_frames(tmp_path, 4) / "images", [], PredictionWriter.write
    speckseg.predict(frame_model, images, tmp_path / "out")
    monkeypatch.setattr(
        PredictionWriter, "write", lambda self, case, *rest: (written.append(case.name), write(self, case, *rest))
    )
    (tmp_path / "out/secret01.png").unlink()
    save(images / "secret02.png", picture(40)[0])
    assert len(speckseg.predict(frame_model, images, tmp_path / "out", resume=True).masks) == 4
    assert sorted(written) == ["secret01", "secret02"]
    speckseg.predict(STORED / "format-1/model", images, tmp_path / "out", resume=True)
    assert len(written) == 6


def test_a_full_disk_leaves_the_last_good_checkpoint(pictures, tmp_path, monkeypatch, before_step, caplog):
    write_bytes = Path.write_bytes

    def full(path, content):
        write_bytes(path, content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    speckseg.train(pictures, tmp_path / "whole", steps=5, **TINY)
    monkeypatch.setattr(checkpointing, "_SHORTEST_INTERVAL_S", 0)
    for share in ("_CHEAP_TIME_SHARE", "_MAX_TIME_SHARE"):
        monkeypatch.setattr(checkpointing, share, float("inf"))
    before_step(lambda step, _: step == 2 and monkeypatch.setattr(Path, "write_bytes", full))
    with pytest.raises(OSError, match="No space"):
        speckseg.train(pictures, tmp_path / "model", steps=5, **TINY)
    assert "Any earlier checkpoint stays" in caplog.text
    monkeypatch.undo()
    assert read_state(tmp_path / "model/run/checkpoint.safetensors").step == 2
    speckseg.train(pictures, tmp_path / "model", resume=True)
    assert weights(tmp_path / "model") == weights(tmp_path / "whole")


def test_a_batch_that_does_not_fit_is_halved(pictures, tmp_path, before_step, caplog):
    before_step(lambda _, batch: len(batch.placements) > 8 and torch.empty(2**50))
    card = speckseg.train(pictures, tmp_path / "a", steps=3, config={"batch_size": 32}, **TINY).card
    assert (card.plan.training.batch_size, card.steps, "batches now hold 8" in caplog.text) == (8, 3, True)
    before_step(lambda *_: torch.empty(2**50))
    with pytest.raises(InputError, match="smaller patch"):
        speckseg.train(pictures, tmp_path / "b", steps=3, **TINY)


def test_divergence_and_a_model_that_marks_nothing_are_explained(pictures, tmp_path, before_step, caplog):
    config = {"learning_rate": 1e-9, "batch_size": 2}
    speckseg.train(pictures, tmp_path / "dark", steps=210, network="samples:dark", config=config)
    assert caplog.text.count("the model has marked nothing") == 1
    before_step(lambda step, batch: step == 1 and batch.images.fill_(np.nan))
    with pytest.raises(InputError, match="diverged by step 2"):
        speckseg.train(pictures, tmp_path / "nan", steps=100, **TINY)
    assert not list((tmp_path / "nan").rglob("*.safetensors"))


def test_two_runs_do_not_share_a_folder(pictures, frame_model, tmp_path):
    with exclusive(tmp_path):
        with pytest.raises(InputError, match="another run"):
            speckseg.train(pictures, tmp_path, steps=1, **TINY)
        with pytest.raises(InputError, match="another run"):
            speckseg.predict(frame_model, pictures, tmp_path)
    assert not list(tmp_path.iterdir())


def test_fine_tuning_keeps_what_was_learnt_and_knows_what_was_seen(
    frame_model, volume_model, volumes, pictures, tmp_path
):
    new = tmp_path / "new"
    for number in range(30, 36):
        save(new / f"images/{number}.png", picture(number)[0])
        save(new / f"masks/{number}.png", picture(number)[1])
    model = speckseg.train(new, tmp_path / "tuned", steps=2, start_from=frame_model)
    assert dice(model.predict(picture(50)[0]).mask > 0, picture(50)[1]) > 0.85
    assert set(read_card(frame_model).training_hashes) < set(model.card.training_hashes)
    shutil.copytree(volume_model, tmp_path / "further")
    with pytest.raises(InputError, match="--overwrite"):
        speckseg.train(volumes, tmp_path / "further", steps=1, start_from=tmp_path / "further")
    speckseg.train(
        volumes, tmp_path / "further", steps=1, label=4, fold=1, start_from=tmp_path / "further", overwrite=True
    )
    assert json.loads((tmp_path / "further/run/summary.json").read_text())["trained_on"]
    with pytest.raises(InputError, match="takes 3D images"):
        speckseg.train(pictures, tmp_path / "other", steps=1, start_from=volume_model)


def test_unrecorded_predictions_of_a_stopped_training_are_set_aside(pictures, tmp_path, before_step):
    before_step(lambda step, _: step == 1 and signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        speckseg.train(pictures, tmp_path, steps=3, **TINY)
    folder = shutil.copytree(pictures / "masks", tmp_path / "run/predictions")
    speckseg.train(pictures, tmp_path, resume=True)
    assert "resumed from a checkpoint once" in (tmp_path / "run/report.html").read_text()
    predicted = read_manifest(folder).masks
    assert predicted
    for name in predicted:
        (earlier,) = folder.glob(f"superseded/*/{name}")
        assert earlier.read_bytes() == (pictures / "masks" / name).read_bytes()
