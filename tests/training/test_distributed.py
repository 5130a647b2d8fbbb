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
from training_samples import batches_for

import speckseg
from speckseg.model.card import read_card
from speckseg.training.checkpoint import read_state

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
            [*launch, f"--node-rank={rank}", *map(str, arguments)],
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
        still = {"recipe": "cfanet", "patch": (1, 64, 64)} if sampling == "epochs" else {"close_up": False}
        halves.append(batches_for(pictures, batch_size=8, **still)[0].batch(1).images)
    assert len(np.unique(np.concatenate(halves), axis=0)) == 8


def test_two_nodes_resume_after_one_is_killed(volumes, tmp_path):
    (tmp_path / "c.toml").write_text("batch_size = 2")
    arguments = [
        "-m",
        "speckseg",
        "train",
        volumes,
        "-o",
        tmp_path / "model",
        "--steps",
        40,
        "--config",
        tmp_path / "c.toml",
        "--resume",
    ]
    survivor, victim = nodes(*arguments)
    checkpoint = tmp_path / "model/run/checkpoint.safetensors"
    while not checkpoint.exists() and survivor.poll() is None:
        time.sleep(0.05)
    with Path(f"/proc/{victim.pid}/task/{victim.pid}/children").open() as children:
        for process in (victim.pid, *map(int, children.read().split())):
            os.kill(process, signal.SIGKILL)
    victim.communicate()
    assert "Another process has stopped" in survivor.communicate(timeout=60)[0]
    step = read_state(checkpoint).step
    assert f"Resuming after step {step}" in finished(*arguments)
    card = read_card(tmp_path / "model")
    assert (card.processes, card.steps > step) == (2, True)
    assert json.loads((tmp_path / "model/run/summary.json").read_text())["cases"] == 2


SHARED_WORK = """
import logging, sys, torch, speckseg
logging.basicConfig(level=logging.INFO)
model, data, out = sys.argv[1:]
assert len(speckseg.predict(model, data, f"{out}/shared").masks) == 10
speckseg.train(data, f"{out}/folds", folds=2, steps=2, config={"batch_size": 2})
assert speckseg.benchmark(f"{out}/s.toml", f"{out}/study")["tables"][0]["rows"][0]["seeds"] == [0, 1]
speckseg.train(data, f"{out}/timed", budget=9, config={"batch_size": 2})
"""


def test_processes_share_predictions_folds_runs_and_a_clock(volume_model, volumes, tmp_path):
    (tmp_path / "s.toml").write_text(f"steps = 1\nseeds = [0, 1]\n[data.balls]\npath = '{volumes}'\n[rows.speck]")
    (tmp_path / "work.py").write_text(SHARED_WORK)
    assert "Run 1 of 1" in finished(tmp_path / "work.py", volume_model, volumes, tmp_path)
    speckseg.predict(volume_model, volumes, tmp_path / "single")
    (tmp_path / "single/predictions.json").unlink()  # Otherwise they would not count as truth.
    assert speckseg.evaluate(tmp_path / "shared", tmp_path / "single")["metrics"]["dice"]["mean"] > 0.999
    assert (read_card(tmp_path / "folds").members, read_card(tmp_path / "timed").processes) == (2, 2)
