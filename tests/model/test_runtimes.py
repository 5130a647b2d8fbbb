"""Runtimes, streaming, video and export."""

import shutil
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from samples import AFFINE, STORED, dice, picture, volume

import speckseg
from speckseg import Image
from speckseg.core.parallel import ordered_map
from speckseg.model.card import read_card
from speckseg.model.runtimes import openvino_runtime
from speckseg.model.runtimes.pooled import Pooled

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
    models = (speckseg.load(STORED / "format-4/model", precision=precision) for precision in ("auto", "float32"))
    assert_near_but_not_equal(*(model.predict(STORED / "format-1/data/images/disc.png") for model in models))


@pytest.mark.skipif(not openvino_runtime.has_bfloat16(), reason="This processor has no bfloat16 instructions.")
def test_bfloat16_agrees_with_float32(volume_model):
    models = (speckseg.load(volume_model, precision=precision) for precision in ("auto", "float32"))
    assert_near_but_not_equal(*(model.predict(Image(volume(70)[0], AFFINE)) for model in models))


def test_the_graph_agrees_with_torch_and_depthwise_layers_stay_in_float32(frame_model, volume_model):
    assert [read_card(folder).bears_bfloat16 for folder in (frame_model, volume_model)] == [False, True]
    in_torch = speckseg.load(frame_model, "cpu", "speck", "float32").predict(picture(70)[0])
    from_graph = speckseg.load(frame_model, "cpu").predict(picture(70)[0])
    assert np.abs(from_graph.probabilities - in_torch.probabilities).max() < 1e-3


@pytest.mark.skipif(not openvino_runtime.has_bfloat16(), reason="Only bfloat16 graphs are compiled.")
def test_a_graph_is_compiled_once_and_nothing_is_written_beside_the_model(volume_model, tmp_path, monkeypatch):
    def predicted():
        return speckseg.load(model).predict(Image(volume(0)[0], AFFINE)).probabilities

    model = shutil.copytree(volume_model, tmp_path / "model", ignore=shutil.ignore_patterns("run"))
    monkeypatch.setenv("SPECKSEG_CACHE", str(tmp_path / "cache"))
    first = predicted()
    blob, _ = (tmp_path / "cache").rglob("*.blob")  # One for each stage.
    inode = blob.stat().st_ino
    assert np.array_equal(predicted(), first)
    assert blob.stat().st_ino == inode
    blob.write_bytes(blob.read_bytes()[:1000])
    assert np.array_equal(predicted(), first)
    monkeypatch.setenv("SPECKSEG_CACHE", str(model / "model.json/no folder"))
    assert np.array_equal(predicted(), first)
    assert len(list(model.iterdir())) == 4


def test_calls_that_wait_for_a_gpu_share_a_batch():
    sizes = []

    def slow(patches):
        sizes.append(len(patches))
        time.sleep(0.02)
        return 2 * patches

    slow.batch_size, barrier = 1, threading.Barrier(8)
    pooled = Pooled(slow, most_patches=3)
    answers = ordered_map(lambda number: (barrier.wait(), pooled(np.full((1, 2), number)))[1], range(8), 8)
    assert [answer.tolist() for answer in answers] == [[[2 * number] * 2] for number in range(8)]
    assert 1 < max(sizes) <= 3
    answers = ordered_map(lambda number: (barrier.wait(), pooled(np.ones((1, number % 2 + 1))))[1], range(8), 8)
    assert [answer.size for answer in answers] == [1, 2] * 4


def test_without_openvino_a_model_runs_in_float32(volume_model, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda _: None)
    models = (speckseg.load(volume_model, "cpu", precision=precision) for precision in ("auto", "float32"))
    assert np.array_equal(*(model.predict(Image(volume(70)[0], AFFINE)).probabilities for model in models))
