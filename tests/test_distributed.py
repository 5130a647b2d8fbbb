"""Several processes under torchrun, on this machine's loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from test_training import sampler_for

import speckseg
from speckseg.inference.card import read_card
from speckseg.training.checkpoints import Checkpoints

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="They find torchrun's children through /proc.")


def nodes(*arguments):
    """Two torchrun nodes of one process each."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nnodes=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    return [
        subprocess.Popen(
            [*launch, f"--node-rank={rank}", "-m", "speckseg", *map(str, arguments)],
            env=environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        for rank in (0, 1)
    ]


def finished(*arguments):
    started = nodes(*arguments)
    outputs = [node.communicate(timeout=200)[0] for node in started]
    assert [node.returncode for node in started] == [0, 0], outputs
    return outputs[0]


@pytest.mark.parametrize("sampling", ["lesions", "epochs"])
def test_each_process_draws_its_own_half(pictures, monkeypatch, sampling):
    halves = []
    for rank in "01":
        monkeypatch.setenv("WORLD_SIZE", "2")
        monkeypatch.setenv("RANK", rank)
        still = {"recipe": "cfanet", "patch": (1, 64, 64)} if sampling == "epochs" else {}
        halves.append(sampler_for(pictures, batch_size=8, **still)[0].batch(1).images)
    assert len(np.unique(np.concatenate(halves), axis=0)) == 8


def test_two_nodes_resume_after_one_is_killed(volumes, tmp_path):
    (tmp_path / "c.toml").write_text("batch_size = 2")
    arguments = [
        "train",
        volumes,
        "-o",
        tmp_path / "model",
        "--budget",
        "25s",
        "--config",
        tmp_path / "c.toml",
        "--resume",
    ]
    survivor, victim = nodes(*arguments)
    keeper = Checkpoints(tmp_path / "model/run/checkpoint.safetensors")
    while not keeper.path.exists() and survivor.poll() is None:
        time.sleep(0.05)
    with Path(f"/proc/{victim.pid}/task/{victim.pid}/children").open() as children:
        for process in (victim.pid, *map(int, children.read().split())):
            os.kill(process, signal.SIGKILL)
    victim.communicate()
    assert "Another process has stopped" in survivor.communicate(timeout=60)[0]
    step = keeper.standing().step
    assert f"Resuming after step {step}" in finished(*arguments)
    card = read_card(tmp_path / "model")
    assert (card.processes, card.steps > step) == (2, True)
    assert json.loads((tmp_path / "model/run/summary.json").read_text())["cases"] == 2


def test_processes_share_predictions_folds_and_a_studys_runs(volume_model, volumes, tmp_path):
    assert "Wrote 10 mask(s)" in finished("predict", volume_model, volumes, "-o", tmp_path / "shared")
    speckseg.predict(volume_model, volumes, tmp_path / "single")
    assert speckseg.evaluate(tmp_path / "shared", tmp_path / "single")["metrics"]["dice"]["mean"] > 0.999
    finished("train", volumes, "-o", tmp_path / "folds", "--folds", 2, "--steps", 2)
    assert (read_card(tmp_path / "folds").members, read_card(tmp_path / "folds").processes) == (2, 2)
    (tmp_path / "s.toml").write_text(f"steps = 1\nseeds = [0, 1]\n[data.balls]\npath = '{volumes}'\n[rows.speck]")
    assert "Run 1 of 1" in finished("benchmark", tmp_path / "s.toml", "-o", tmp_path / "study")
    assert json.loads((tmp_path / "study/summary.json").read_text())["tables"][0]["rows"][0]["seeds"] == [0, 1]
