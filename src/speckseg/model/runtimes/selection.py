"""Choose the fastest way to run a stored model."""

import math
from contextlib import suppress
from pathlib import Path

from speckseg.config.plan import Plan
from speckseg.core.errors import unknown_name
from speckseg.core.progress import log
from speckseg.model.card import ModelCard
from speckseg.model.folder import EIGHT_BIT_FILE, ONNX_FILE, WEIGHTS_FILE
from speckseg.model.integrity import checked_file
from speckseg.model.runtimes.interface import Runtime
from speckseg.model.runtimes.onnx_runtime import OnnxRuntime
from speckseg.model.runtimes.openvino_runtime import OpenVinoRuntime, has_bfloat16
from speckseg.model.runtimes.pooled import Pooled

_PRECISIONS = ("auto", "float32")
_CPU_BATCH_VOXELS = 2**16
_GPU_BATCH_VOXELS = 2**22


def batch_size(plan: Plan, device: str) -> int:
    """On a CPU, larger batches fall out of its cache. A frame is one patch."""
    voxels = _CPU_BATCH_VOXELS if device == "cpu" else _GPU_BATCH_VOXELS
    return 1 if plan.preprocessing.view == "frames" else max(1, voxels // math.prod(plan.preprocessing.patch))


def network_to_name(device: str, network: str) -> str | None:
    """For a caller that trusts `network`: a GPU needs it named, and a CPU runs the stored graph faster."""
    return None if device == "cpu" else network


def open_runtime(folder: Path, card: ModelCard, device: str, network: str | None, precision: str) -> Runtime:
    if precision not in _PRECISIONS:
        raise unknown_name("precision", precision, _PRECISIONS)
    if not network and card.plan.network.is_custom and device != "cpu":
        log.warning("This model is of a custom network, and runs on the CPU unless --network names that.")
        device = "cpu"
    size = batch_size(card.plan, device)
    if device == "cpu" and not network:
        if precision == "auto" and card.plan.network.eight_bit:
            return OnnxRuntime(checked_file(folder, EIGHT_BIT_FILE, card), size)
        graph = checked_file(folder, ONNX_FILE, card)
        if precision == "auto" and card.bears_bfloat16 and has_bfloat16():
            with suppress(OSError, RuntimeError):  # ONNX Runtime knows more operators, and names a damaged file.
                return OpenVinoRuntime(graph, size)
        return OnnxRuntime(graph, size)
    from speckseg.model.runtimes.torch_runtime import TorchRuntime, load_network

    plan = card.plan.with_settings(network=network or card.plan.network.name)
    module = load_network(card.model_copy(update={"plan": plan}), checked_file(folder, WEIGHTS_FILE, card))
    runtime = TorchRuntime(module, device, plan.preprocessing.network_dims, size, float32=precision == "float32")
    return runtime if device == "cpu" else Pooled(runtime)
