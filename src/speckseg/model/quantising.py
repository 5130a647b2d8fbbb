"""Give a graph's dense layers 8-bit weights. ONNX Runtime's own quantiser would set up the caller's root logger."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

_DOMAIN = "com.microsoft"
_HIGHEST = 63  # With more, processors that lack VNNI overflow their 16-bit sums.


def write_quantised(source: Path, target: Path) -> None:
    """Each output channel has its own scale. The inputs are scaled as they arrive."""
    model = onnx.load(source, format="protobuf")
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    nodes, dense = [], dict[str, onnx.NodeProto]()
    for node in graph.node:
        # torch writes a dense layer as a product, and then the sum of its bias and that.
        if node.op_type == "Add" and node.input[0].endswith(".bias") and node.input[1] in dense:
            dense[node.input[1]].input.extend(["", node.input[0]])
            dense[node.input[1]].output[0] = node.output[0]
            continue
        nodes.append(node)
        if node.op_type == "MatMul" and node.input[1] in stored and len(stored[node.input[1]].dims) == 2:
            weights, name = numpy_helper.to_array(stored[node.input[1]]), node.output[0]
            scales = np.abs(weights).max(axis=0).clip(1e-12) / np.float32(_HIGHEST)
            added = {f"{name}/levels": np.round(weights / scales).astype(np.int8), f"{name}/scales": scales}
            stored |= {key: numpy_helper.from_array(values, key) for key, values in added.items()}
            node.op_type, node.domain, node.input[1:] = "DynamicQuantizeMatMul", _DOMAIN, list(added)
            dense[name] = node
    used = {name for node in nodes for name in node.input}
    kept = [tensor for name, tensor in stored.items() if name in used]
    slim = helper.make_graph(nodes, graph.name, graph.input, graph.output, kept)
    opsets = [*model.opset_import, helper.make_opsetid(_DOMAIN, 1)]
    target.write_bytes(helper.make_model(slim, ir_version=model.ir_version, opset_imports=opsets).SerializeToString())
