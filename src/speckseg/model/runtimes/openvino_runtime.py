"""Run network.onnx as a compiled bfloat16 graph, on CPUs that have such instructions."""

import functools
import hashlib
import importlib
import importlib.util
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.parallel import cpu_count
from speckseg.core.storage import atomic, cache_folder, drop_stale

_CONVERTER = "openvino.tools.ovc"


@functools.cache
def _core() -> Any:
    # OpenVINO reports usage over the network when its model converter loads, and carries on if that is missing.
    blocked = sys.modules.setdefault(_CONVERTER, None) is None  # type: ignore[arg-type]
    try:
        return importlib.import_module("openvino").Core()
    finally:
        if blocked:
            del sys.modules[_CONVERTER]


def has_bfloat16() -> bool:
    """OpenVINO is installed only where a CPU may have such instructions."""
    if not importlib.util.find_spec("openvino"):
        return False
    return "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class OpenVinoRuntime:
    """A fixed batch size lets the compiler choose its kernels once. An unknown operator is a RuntimeError."""

    def __init__(self, path: Path, batch_size: int) -> None:
        self.batch_size = batch_size
        self._compiled = _compiled(path, batch_size)
        self._request = self._compiled.create_infer_request()
        self._lock = threading.Lock()

    def __call__(self, patches: Array) -> Array:
        count = len(patches)
        if count < self.batch_size:
            patches = np.concatenate([patches, np.zeros((self.batch_size - count, *patches.shape[1:]), np.float32)])
        with self._lock:
            return np.asarray(self._request.infer([patches], share_inputs=True)[0][:count])


def _compiled(path: Path, batch_size: int) -> Any:
    """Kept in the user's cache, under the graph's content, so the model folder may be read-only."""
    core = _core()
    graph = path.read_bytes()
    settings = {
        "INFERENCE_PRECISION_HINT": "bf16",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": cpu_count(),
        "ENABLE_CPU_PINNING": False,
    }
    machine = core.get_versions("CPU")["CPU"].build_number, core.get_property("CPU", "FULL_DEVICE_NAME")
    digest = hashlib.sha256(repr((settings, batch_size, machine)).encode())
    digest.update(graph)
    name = f"{digest.hexdigest()[:32]}.blob"
    with suppress(OSError, RuntimeError):  # Without an entry, or with a damaged one, it is compiled anew.
        stored = (cache_folder("graphs") / name).read_bytes()
        (cache_folder("graphs") / name).touch()
        return core.import_model(stored, "CPU", settings)
    model = core.read_model(graph)  # From bytes, so that a graph cannot name other files to read.
    model.reshape([batch_size, *list(model.inputs[0].partial_shape)[1:]])
    compiled = core.compile_model(model, "CPU", settings)
    with suppress(OSError), atomic(cache_folder("graphs") / name) as partial:
        drop_stale(partial.parent)
        partial.write_bytes(compiled.export_model().getvalue())
    return compiled
