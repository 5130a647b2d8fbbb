"""Choose where networks run, without loading torch on a machine that has no GPU."""

import os
import re
import shutil

from speckseg.core.errors import InputError

# Nominal, and never timed: a plan must not change with the load on the machine.
_GPU_SPEED = 40.0


def resolve_device(device: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise InputError(f"Unknown device '{device}'. Use auto, cpu, cuda or cuda:N.")
    if device == "cpu" or (device == "auto" and not shutil.which("nvidia-smi")):
        return "cpu"
    from speckseg.model.runtimes.torch_runtime import gpu_count

    if device == "auto" and not gpu_count():
        return "cpu"
    if ":" not in device:  # Under torchrun, each process of a machine takes a GPU of its own.
        device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    if int(device.partition(":")[2] or 0) >= gpu_count():
        raise InputError(f"The device '{device}' is not available: torch sees {gpu_count()} GPU(s). Use --device cpu.")
    return device


def cpu_minutes(budget_s: float, device: str) -> float:
    """What a budget on this device is worth in minutes of a laptop's CPU."""
    return budget_s / 60 * (1.0 if device == "cpu" else _GPU_SPEED)
