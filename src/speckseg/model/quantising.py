"""Give a graph's dense layers 8-bit weights."""

import logging
from pathlib import Path

import onnx

from speckseg.model.runtimes.onnx_runtime import import_onnxruntime


def write_quantised(source: Path, target: Path) -> None:
    """Each output channel has its own scale. The inputs are scaled as they arrive."""
    import_onnxruntime()
    from onnxruntime.quantization import quantize_dynamic

    # The quantiser gives advice through the root logger, and would set that up if it had no handler.
    root = logging.getLogger()
    handler = logging.NullHandler()
    root.addHandler(handler)
    root.addFilter(_is_not_advice)
    try:
        # Without the reduced range, CPUs that lack VNNI overflow their 16-bit sums.
        quantize_dynamic(onnx.load(source), target, ["MatMul"], per_channel=True, reduce_range=True)
    finally:
        root.removeFilter(_is_not_advice)
        root.removeHandler(handler)


def _is_not_advice(record: logging.LogRecord) -> bool:
    return "onnxruntime" not in record.pathname
