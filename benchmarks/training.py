"""How soon a training starts, what a batch costs, and how much of the CPU's matrix-product rate a step reaches.

    python benchmarks/training.py DATA [--budget 30m]

The budget only chooses the plan. The cache starts empty, and the encoder's weights must have been downloaded.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from unittest import mock

import torch

import speckseg
from speckseg.training.speed.fast_layers import fast_layers
from speckseg.training.speed.process_settings import fast_process_settings

MATRIX_SIDE = 2048


def median_s(work, count):
    durations_s = []
    for number in range(count):
        started_at = time.perf_counter()
        work(number)
        durations_s.append(time.perf_counter() - started_at)
    return median(durations_s)


def start_s(data, budget, output):
    """From the command to its line before the first step."""
    started_at = time.perf_counter()
    command = [sys.executable, "-m", "speckseg", "train", data, "-o", output, "--budget", budget, "--device", "cpu"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Training on"))
        waited_s = time.perf_counter() - started_at
        process.kill()
    return waited_s


def measure_steps(trainer):
    learner = trainer.learner
    batch = trainer.batches.batch(0)
    matrix = torch.randn(MATRIX_SIDE, MATRIX_SIDE).to(torch.bfloat16 if learner.runtime.bfloat16 else torch.float32)
    with fast_process_settings(), fast_layers(learner.network.train()):
        print(f"| One batch | {1000 * median_s(trainer.batches.batch, 40):.0f} ms |")
        with mock.patch("speckseg.training.samplers.batches.augment_values"):
            print(f"| Its part that stays on a GPU's host | {1000 * median_s(trainer.batches.batch, 40):.0f} ms |")
        step_s = median_s(lambda step: learner.learn(batch, step, share_done=0.9), 9)
        peak_rate = 2 * MATRIX_SIDE**3 / median_s(lambda _: matrix @ matrix, 20)
        with torch.profiler.profile(with_flops=True) as profile:
            learner.learn(batch, 0, share_done=0.9)
    operations = sum(event.flops for event in profile.key_averages() if event.key in ("aten::mm", "aten::addmm"))
    print(f"| One step at full size | {step_s:.2f} s |")
    print(f"| Its matrix products, over its whole time | {operations / step_s / 1e9:.0f} GFLOP/s |")
    print(f"| A product of two matrices of {MATRIX_SIDE}x{MATRIX_SIDE} | {peak_rate / 1e9:.0f} GFLOP/s |")
    raise StopIteration


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--budget", default="30m")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SPECKSEG_CACHE"] = scratch
        print("| Work | Figure |\n|---|--:|")
        for cache in ("an empty", "a full"):
            waited_s = start_s(arguments.data, arguments.budget, Path(scratch, cache))
            print(f"| To the first step, with {cache} cache | {waited_s:.0f} s |", flush=True)
        with mock.patch("speckseg.training.trainer.Trainer.fit", measure_steps), suppress(StopIteration):
            speckseg.train(arguments.data, Path(scratch, "steps"), budget=arguments.budget, device="cpu")


if __name__ == "__main__":
    main()
