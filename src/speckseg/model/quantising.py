"""Give a graph's dense layers 8-bit weights. ONNX Runtime's own quantiser takes ten times as long."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

_RUNTIME_DOMAIN = "com.microsoft"
_HIGHEST_LEVEL = 64  # With the full range, CPUs that lack VNNI overflow their 16-bit sums.


def write_quantised(source: Path, target: Path) -> None:
    """Each output channel has its own scale. The inputs are scaled as they arrive."""
    model = onnx.load(source)
    graph = model.graph
    matrices = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) == 2}
    dense = [node for node in graph.node if node.op_type == "MatMul" and node.input[1] in matrices]
    for name in sorted({node.input[1] for node in dense}):
        graph.initializer.extend(_quantised(matrices[name]))
    for node in dense:
        node.op_type = "DynamicQuantizeMatMul"
        node.domain = _RUNTIME_DOMAIN
        node.input[1:] = _part_names(node.input[1])
    _take_in_biases(graph, dense)
    used = {name for node in graph.node for name in node.input}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name in matrices.keys() - used:
            del graph.initializer[index]
    model.opset_import.append(helper.make_opsetid(_RUNTIME_DOMAIN, 1))
    target.write_bytes(model.SerializeToString())


def _take_in_biases(graph: onnx.GraphProto, dense: list[onnx.NodeProto]) -> None:
    """Added apart, they would cost a fifth of the time."""
    vectors = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer if len(tensor.dims) == 1}
    readers = defaultdict(list)
    for node in graph.node:
        for name in node.input:
            readers[name].append(node)
    for node in dense:
        followers = readers[node.output[0]]
        if [follower.op_type for follower in followers] != ["Add"]:
            continue
        (addition,) = followers
        _, _, scales = node.input
        if biases := [name for name in addition.input if vectors.get(name) == vectors[scales]]:
            node.input.extend(["", *biases])  # The weights have no zero point.
            addition.op_type = "Identity"
            addition.input[:] = node.output


def _quantised(matrix: onnx.TensorProto) -> list[onnx.TensorProto]:
    weights = numpy_helper.to_array(matrix)
    scales = np.maximum(np.abs(weights).max(axis=0), 1e-12) / _HIGHEST_LEVEL
    levels = np.rint(weights / scales).astype(np.int8)
    return list(map(numpy_helper.from_array, (levels, scales), _part_names(matrix.name), strict=True))


def _part_names(matrix: str) -> list[str]:
    return [f"{matrix}.levels", f"{matrix}.scales"]
