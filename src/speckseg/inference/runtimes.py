"""Choose the fastest way to run a stored model."""

import math
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

import numpy as np

from speckseg.catalogue import is_own_network
from speckseg.errors import unknown_name
from speckseg.image import Array
from speckseg.inference.card import EIGHT_BIT_FILE, ONNX_FILE, WEIGHTS_FILE, ModelCard
from speckseg.inference.integrity import checked_file
from speckseg.inference.onnx_runtime import OnnxRuntime
from speckseg.inference.openvino_runtime import OpenVinoRuntime, has_bfloat16
from speckseg.inference.tiling import Runtime
from speckseg.planning.plan import Plan
from speckseg.progress import log

_PRECISIONS = ("auto", "float32")
_CPU_BATCH_VOXELS = 2**16
_GPU_BATCH_VOXELS = 2**22


def batch_size(plan: Plan, device: str) -> int:
    """On a processor, larger batches fall out of its cache. A frame is one patch."""
    voxels = _CPU_BATCH_VOXELS if device == "cpu" else _GPU_BATCH_VOXELS
    return 1 if plan.view == "frames" else max(1, voxels // math.prod(plan.patch))


def network_to_name(device: str, network: str) -> str | None:
    """For a caller that trusts `network`: a GPU needs it named, and a processor runs the stored graph faster."""
    return None if device == "cpu" else network


def open_runtime(folder: Path, card: ModelCard, device: str, network: str | None, precision: str) -> Runtime:
    if precision not in _PRECISIONS:
        raise unknown_name("precision", precision, _PRECISIONS)
    if not network and is_own_network(card.plan.network) and device != "cpu":
        log.warning("This model is of a user's own network, and runs on the CPU unless --network names that.")
        device = "cpu"
    size = batch_size(card.plan, device)
    if device == "cpu" and not network:
        if precision == "auto" and card.plan.eight_bit:
            return OnnxRuntime(checked_file(folder, EIGHT_BIT_FILE, card), size)
        graph = checked_file(folder, ONNX_FILE, card)
        if precision == "auto" and card.bears_bfloat16 and has_bfloat16():
            with suppress(OSError, RuntimeError):  # ONNX Runtime knows more operators, and names a damaged file.
                return OpenVinoRuntime(graph, size)
        return OnnxRuntime(graph, size)
    from speckseg.inference.torch_runtime import TorchRuntime, load_network

    plan = card.plan.model_copy(update={"network": network or card.plan.network})
    module = load_network(card.model_copy(update={"plan": plan}), checked_file(folder, WEIGHTS_FILE, card))
    runtime = TorchRuntime(module, device, plan.network_dims, size, float32=precision == "float32")
    return runtime if device == "cpu" else Pooled(runtime)


class Pooled:
    """Joins the calls that arrive while the runtime is busy into one batch, so that single frames fill a GPU."""

    def __init__(self, runtime: Runtime) -> None:
        self.batch_size, self._runtime, self._busy = runtime.batch_size, runtime, threading.Lock()
        self._waiting: list[tuple[Array, Future[Array]]] = []

    def __call__(self, patches: Array) -> Array:
        self._waiting.append((patches, answer := Future[Array]()))
        with self._busy:
            if not answer.done():
                inputs, answers = zip(*(self._waiting.pop(0) for _ in range(len(self._waiting))), strict=True)
                try:
                    parts = np.split(self._runtime(np.concatenate(inputs)), np.cumsum(list(map(len, inputs)))[:-1])
                    for each, part in zip(answers, parts, strict=True):
                        each.set_result(part)
                except BaseException as error:
                    for each in answers:
                        each.set_exception(error)
        return answer.result()
