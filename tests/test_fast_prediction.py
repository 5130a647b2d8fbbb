"""Runtimes, streaming, video and export."""

import csv
import os
import re
import shutil
import subprocess
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import AFFINE, dice, picture, save, touch, volume, write_clip

import speckseg
from speckseg import Image, InputError, Model
from speckseg.inference import openvino_runtime
from speckseg.inference.card import read_card
from speckseg.inference.operating_point import OperatingPoint
from speckseg.inference.runtimes import Pooled
from speckseg.ownership import RECORD_FILE
from speckseg.parallel import ordered_map
from speckseg.planning.resampling import resize

OFFLINE = """
import os, sys
def refuse(event, _):
    if event.startswith(("socket.", "subprocess.", "os.fork", "urllib.")):
        os._exit(9)
sys.addaudithook(refuse)
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
import speckseg
for precision in ("auto", "float32"):
    assert speckseg.load(sys.argv[1], "cpu", precision=precision).predict(sys.argv[2]).lesions
print([name for name in sys.modules if name == "torch" or "telemetry" in name], os.environ["ORT_DISABLE_TELEMETRY"])
"""


def test_cpu_prediction_loads_no_torch_no_telemetry_and_opens_no_socket(volume_model, volumes):
    arguments = [sys.executable, "-c", OFFLINE, volume_model, volumes / "images/secret00.nii.gz"]
    assert subprocess.check_output(arguments, text=True).split() == ["[]", "1"]


def assert_near_but_not_equal(fast, exact):
    assert 0 < np.abs(fast.probabilities - exact.probabilities).mean() < 0.01
    assert dice(fast.mask > 0, exact.mask > 0) > 0.98


def test_8_bit_weights_agree_with_float32():
    stored = Path(__file__).parent / "stored"
    models = (speckseg.load(stored / "format-4/model", precision=precision) for precision in ("auto", "float32"))
    assert_near_but_not_equal(*(model.predict(stored / "format-1/data/images/disc.png") for model in models))


@pytest.mark.skipif(not openvino_runtime.has_bfloat16(), reason="This processor has no bfloat16 instructions.")
def test_bfloat16_agrees_with_float32(volume_model):
    models = (speckseg.load(volume_model, precision=precision) for precision in ("auto", "float32"))
    assert_near_but_not_equal(*(model.predict(Image(volume(70)[0], AFFINE)) for model in models))


def test_the_graph_agrees_with_torch_and_depthwise_layers_stay_in_float32(picture_model, volume_model):
    assert [read_card(folder).bears_bfloat16 for folder in (picture_model, volume_model)] == [False, True]
    in_torch = speckseg.load(picture_model, "cpu", "speck", "float32").predict(picture(70)[0])
    from_graph = speckseg.load(picture_model, "cpu").predict(picture(70)[0])
    assert np.abs(from_graph.probabilities - in_torch.probabilities).max() < 1e-3


@pytest.mark.skipif(not openvino_runtime.has_bfloat16(), reason="Only bfloat16 graphs are compiled.")
def test_a_graph_is_compiled_once_and_nothing_is_written_beside_the_model(volume_model, tmp_path, monkeypatch):
    def predicted():
        return speckseg.load(model).predict(Image(volume(0)[0], AFFINE)).probabilities

    model = shutil.copytree(volume_model, tmp_path / "model", ignore=shutil.ignore_patterns("run"))
    monkeypatch.setenv("SPECKSEG_CACHE", str(tmp_path / "cache"))
    first = predicted()
    (blob,) = (tmp_path / "cache").rglob("*.blob")
    inode = blob.stat().st_ino
    assert np.array_equal(predicted(), first)
    assert blob.stat().st_ino == inode
    blob.write_bytes(blob.read_bytes()[:1000])
    assert np.array_equal(predicted(), first)
    monkeypatch.setenv("SPECKSEG_CACHE", str(model / "model.json/no folder"))
    assert np.array_equal(predicted(), first)
    assert len(list(model.iterdir())) == 3


class Bright:
    """Finds what is bright, in each of several classes, and counts its work."""

    batch_size, patches = 2, 0

    def __call__(self, patches):
        self.patches += len(patches)
        return (
            np.repeat(np.where(patches > 3, 20, -20), 8, axis=1).astype(np.float32) - np.arange(8)[:, None, None, None]
        )


def test_blank_space_is_skipped_and_no_whole_float_map_is_held_for_each_class(volume_model):
    card, runtime = read_card(volume_model), Bright()
    labels = card.labels.model_copy(update={"classes": card.labels.classes * 4})
    plan = card.plan.model_copy(update={"patch": (16, 32, 32), "spacing": (3, 2, 2)})
    points = (OperatingPoint(),) * 8
    model = Model(card.model_copy(update={"labels": labels, "operating_points": points, "plan": plan}), runtime)
    scan = np.zeros((200, 200, 200), np.int16)
    scan[40:120, 40:120, 20:180] = np.random.default_rng(0).integers(100, 120, (80, 80, 160))
    scan[60:70, 80:90, 50:60] = 900
    tracemalloc.start()
    result = model.predict(Image(scan, AFFINE))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert dice(result.mask > 0, scan == 900) > 0.95
    assert peak_bytes < 4 * scan.size
    assert runtime.patches <= 2 * 2 * 7  # The whole scan would take 4 x 4 x 8.


@given(st.integers(1, 20), st.integers(1, 20))
def test_resizing_along_the_depth_is_resizing_along_any_other_axis(old, new):
    stack = np.random.default_rng(0).random((old, 1, 5), np.float32)
    expected = cv2.resize(stack[:, 0], (5, new), interpolation=cv2.INTER_AREA if new <= old else cv2.INTER_LINEAR)
    assert np.allclose(resize(stack, (new, 1, 5))[:, 0], expected, atol=1e-4)


def test_calls_that_wait_for_a_gpu_share_a_batch():
    sizes = []

    def slow(patches):
        sizes.append(len(patches))
        time.sleep(0.02)
        return 2 * patches

    slow.batch_size, barrier = 1, threading.Barrier(8)
    pooled = Pooled(slow)
    answers = ordered_map(lambda number: (barrier.wait(), pooled(np.full((1, 2), number)))[1], range(8), 8)
    assert [answer.tolist() for answer in answers] == [[[2 * number] * 2] for number in range(8)]
    assert max(sizes) > 1


@pytest.mark.parametrize(
    ("name", "codec", "times_ms"),
    [
        ("clip.MP4", "libx264", [0, 33, 70, 200, 233, 300, 340, 500]),
        ("clip.avi", "mpeg4", [0, 40, 80, 200, 240, 280, 320, 360]),
        ("clip.avi", "libx264", range(0, 320, 40)),
    ],
)
def test_a_video_gives_masks_lesions_and_an_overlay_at_its_own_times(
    cli, picture_model, tmp_path, name, codec, times_ms
):
    (tmp_path / "in").mkdir()
    write_clip(tmp_path / "in" / name, times_ms, codec)
    assert cli("predict", picture_model, tmp_path / "in", "-o", tmp_path / "out", "--probabilities").status == 0
    folder = tmp_path / "out/clip"
    frames, lesions = (
        list(csv.DictReader((folder / table).read_text().splitlines())) for table in ("frames.csv", "lesions.csv")
    )
    assert [round(1000 * float(row["time_s"])) for row in frames] == list(times_ms)
    assert [round(1000 * frame.time_s) for frame in speckseg.read_video(folder / "overlay.mp4")] == list(times_ms)
    assert {int(row["frame"]) for row in lesions} - {3} == {0, 1, 2, 4, 5, 6, 7}
    for number in (0, 5, 7):
        assert dice(speckseg.read_image(folder / f"masks/{number:06d}.png").array > 0, picture(number)[1]) > 0.8
    assert len(list((folder / "probabilities").iterdir())) == 8
    first = next(speckseg.read_video(folder / "overlay.mp4")).pixels.astype(int)
    assert ((first[..., 1] - first[..., 0]) > 50).sum() > 20


def test_a_bad_video_is_named_and_leaves_nothing(cli, picture_model, volume_model, tmp_path):
    (tmp_path / "in").mkdir()
    good = write_clip(tmp_path / "in/good.mp4", range(0, 400, 40), movflags="faststart")
    (tmp_path / "in/cut.mp4").write_bytes(good.read_bytes()[: good.stat().st_size * 2 // 3])
    (tmp_path / "in/list.mp4").write_text(f"ffconcat version 1.0\nfile {good.name}\n")
    for _ in range(2):
        done = cli("predict", picture_model, tmp_path / "in", "-o", tmp_path / "out")
        assert (done.status, "cut.mp4: cannot be read" in done.err, "list.mp4: cannot be read" in done.err) == (
            1,
            True,
            True,
        )
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        RECORD_FILE,
        "good",
        "lesions.csv",
        "predictions.json",
    }
    with pytest.raises(InputError, match="needs a model of 2D pictures"):
        speckseg.predict(volume_model, good, tmp_path / "other")
    touch(tmp_path, "mine/good/frames.csv")
    with pytest.raises(InputError, match="not overwritten"):
        speckseg.predict(picture_model, good, tmp_path / "mine")


def test_the_documented_script_gives_predicts_mask(cli, picture_model, tmp_path):
    assert cli("export", picture_model, "-o", tmp_path).status == 0
    script = re.search(r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/export.md").read_text(), re.DOTALL)[1]
    source, target = save(tmp_path / "small.png", picture(0, radii=(5, 5.5))[0]), tmp_path / "mask.png"
    subprocess.run(
        [sys.executable, "-c", script, tmp_path, source, target],
        check=True,
        env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"},
    )
    expected = speckseg.load(picture_model, precision="float32").predict(source).mask
    assert expected.any()
    assert np.array_equal(speckseg.read_image(target).array, expected)


def test_export_describes_a_3d_model_and_refuses_a_graph_of_other_weights(volume_model, volumes, tmp_path):
    described = speckseg.export(volume_model, tmp_path / "out")
    assert (len(described["input"]["shape"]), [entry["value"] for entry in described["classes"]]) == (5, [1, 4])
    assert described["largest_difference_from_torch"] < 1e-4
    speckseg.train(volumes, tmp_path / "other", steps=1)
    shutil.copy(volume_model / "network.onnx", tmp_path / "other")
    with pytest.raises(InputError, match="not the file that this model was saved with"):
        speckseg.export(tmp_path / "other", tmp_path / "out")
