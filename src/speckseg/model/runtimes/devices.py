"""Choose where networks run, without loading torch on a machine that has no GPU."""

import os
import re
import shutil

from speckseg.core.errors import InputError
from speckseg.core.progress import log

# Nominal, and never timed: a plan must not change with the load on the machine.
_GPU_SPEED = 40.0


def resolve_device(device: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise InputError(f"Unknown device '{device}'. Use auto, cpu, cuda or cuda:N.")
    if device == "cpu" or (device == "auto" and not shutil.which("nvidia-smi")):
        return "cpu"
    from speckseg.model.runtimes.torch_runtime import gpu_fault

    # Under torchrun, each process of a machine takes a GPU of its own.
    gpu = device if ":" in device else f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    fault = gpu_fault(gpu)
    if not fault:
        return gpu
    if device != "auto" or not gpu_fault("cuda:0"):  # More processes than GPUs must not mix devices.
        raise InputError(f"The device '{gpu}' is not available: {fault}. Use --device cpu.")
    log.warning("Running on the CPU, since the GPU is not available: %s.", fault)
    return "cpu"


def cpu_minutes(budget_s: float, device: str) -> float:
    """What a budget on this device is worth in minutes of a laptop's CPU."""
    return budget_s / 60 * (1.0 if device == "cpu" else _GPU_SPEED)
