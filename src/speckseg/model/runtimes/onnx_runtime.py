"""Run a stored graph on the CPU, in the precision that it has."""

import copy
import math
import os
import threading
from pathlib import Path
from typing import Any, Self

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.parallel import cpu_count
from speckseg.model.folder import damaged


class OnnxRuntime:
    """The graph is read at once, and set up on the first call, when its number of threads is known."""

    def __init__(self, path: Path, batch_size: int = 1) -> None:
        self.batch_size = batch_size
        self._path = path
        self._graph = path.read_bytes()
        self._threads = cpu_count()
        self._sessions: dict[int, Any] = {}
        self._lock = threading.Lock()

    def __call__(self, patches: Array) -> Array:
        with self._lock:
            if self._threads not in self._sessions:
                self._sessions[self._threads] = self._new_session()
        return np.asarray(self._sessions[self._threads].run(None, {"image": patches})[0])

    def for_overlapping_calls(self) -> Self:
        """Calls side by side, on half the cores each, beat calls that each spread over all."""
        shared = copy.copy(self)
        shared._threads = math.ceil(cpu_count() / 2)
        return shared

    def _new_session(self) -> Any:
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.log_severity_level = 3
        # Idle threads that spin would take the cores from reading and writing.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            return onnxruntime.InferenceSession(self._graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # Its error classes share no base.
            raise damaged(self._path, type(error).__name__) from error


def import_onnxruntime() -> Any:
    # It reports usage over the network unless this is set before it loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime
