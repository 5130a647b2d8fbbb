"""Run network.onnx on the CPU, in float32."""

import os
from pathlib import Path

import numpy as np

from speckseg.image import Array
from speckseg.inference.card import damaged
from speckseg.parallel import core_count


class OnnxRuntime:
    def __init__(self, path: Path, batch_size: int = 1) -> None:
        self.batch_size = batch_size
        # ONNX Runtime reports usage over the network unless this is set before it loads.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = core_count()
        options.log_severity_level = 3
        # Idle threads that spin would take the cores from reading and writing.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        except Exception as error:  # Its error classes share no base.
            raise damaged(path, type(error).__name__) from error

    def __call__(self, patches: Array) -> Array:
        return np.asarray(self._session.run(None, {"image": patches})[0])
