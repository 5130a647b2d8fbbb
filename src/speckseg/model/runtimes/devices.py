"""Choose where networks run, without loading torch on a machine that has no GPU."""

import os
import platform
import re
import shutil
import sys

from speckseg.core import distributed
from speckseg.core.errors import InputError
from speckseg.core.progress import log

# Nominal, and never timed: a plan must not change with the load on the machine.
_SPEEDS = {"cpu": 1.0, "mps": 4.0, "cuda": 40.0}


def resolve_device(device: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
        raise InputError(f"Unknown device '{device}'. Use auto, cpu, mps, cuda or cuda:N.")
    gpu = _likely_device() if device == "auto" else device
    if gpu == "cpu":
        return "cpu"
    from speckseg.model.runtimes.torch_runtime import gpu_fault

    if gpu == "cuda":  # Under torchrun, each process of a machine takes a GPU of its own.
        gpu = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    fault = gpu_fault(gpu)
    if not fault:
        return gpu
    if device != "auto" or not gpu_fault("cuda:0"):  # More processes than GPUs must not mix devices.
        raise InputError(f"The device '{gpu}' is not available: {fault}. Use --device cpu.")
    log.warning("Running on the CPU, since the GPU is not available: %s.", fault)
    return "cpu"


def _likely_device() -> str:
    if shutil.which("nvidia-smi"):
        return "cuda"
    is_apple_silicon = sys.platform == "darwin" and platform.machine() == "arm64"
    return "mps" if is_apple_silicon and distributed.process_count() == 1 else "cpu"


def cpu_minutes(budget_s: float, device: str) -> float:
    """What a budget on this device is worth in minutes of a laptop's CPU."""
    return budget_s / 60 * _SPEEDS[device.partition(":")[0]]
