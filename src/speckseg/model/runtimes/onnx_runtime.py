"""Run a stored graph on the CPU, in the precision that it has."""

import copy
import math
import os
from pathlib import Path
from typing import Any, Self

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.parallel import core_count
from speckseg.model.folder import damaged


class OnnxRuntime:
    def __init__(self, path: Path, batch_size: int = 1) -> None:
        self.batch_size, self._path = batch_size, path.absolute()
        self._file, self._session = self._file_state(), _session(path, core_count())

    def __call__(self, patches: Array) -> Array:
        return np.asarray(self._session.run(None, {"image": patches})[0])

    def for_overlapping_calls(self) -> Self:
        """Calls side by side, on half the cores each, beat calls that each spread over all."""
        shared = copy.copy(self)
        if self._file_state() == self._file:  # A folder that was trained anew or deleted no longer holds this model.
            shared._session = _session(self._path, math.ceil(core_count() / 2))
        return shared

    def _file_state(self) -> tuple[int, int] | None:
        return (self._path.stat().st_ino, self._path.stat().st_mtime_ns) if self._path.exists() else None


def _session(path: Path, threads: int) -> Any:
    # ONNX Runtime reports usage over the network unless this is set before it loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Idle threads that spin would take the cores from reading and writing.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Its error classes share no base.
        raise damaged(path, type(error).__name__) from error
