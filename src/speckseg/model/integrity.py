"""Refuse a model file that is damaged, or that belongs to another model."""

from pathlib import Path

import numpy as np

from speckseg.core.storage import file_digest
from speckseg.model.card import ModelCard
from speckseg.model.folder import WEIGHTS_FILE, damaged

_NOT_THIS_MODELS = "it is not the file that this model was saved with"


def checked_file(folder: Path, name: str, card: ModelCard) -> Path:
    """The path of one of the model's files, once its content is known to be the card's."""
    path = folder / name
    if not path.is_file():
        raise damaged(path, "no such file")
    expected = card.weights_digest if name == WEIGHTS_FILE else card.graph_digests.get(name)
    if expected and file_digest(path) != expected:
        raise damaged(path, _NOT_THIS_MODELS)
    if not expected and name != WEIGHTS_FILE and (folder / WEIGHTS_FILE).is_file():
        _require_same_weights(path, checked_file(folder, WEIGHTS_FILE, card))
    return path


def _require_same_weights(graph_file: Path, weights_file: Path) -> None:
    """Before format 5 a graph has no digest. The tensors that the exporter left as they were still tell it apart."""
    import onnx
    from safetensors import SafetensorError, safe_open

    try:
        graph = onnx.load(graph_file, format="protobuf", load_external_data=False).graph
    except Exception as error:  # protobuf's errors share no base with ONNX's.
        raise damaged(graph_file, type(error).__name__) from error
    named = {tensor.name: tensor for tensor in graph.initializer if tensor.name.endswith(("weight", "bias"))}
    try:
        with safe_open(weights_file, "np") as weights:
            shared = named.keys() & set(weights.keys())
            agree = all(np.array_equal(onnx.numpy_helper.to_array(named[n]), weights.get_tensor(n)) for n in shared)
    except SafetensorError as error:
        raise damaged(weights_file, type(error).__name__) from error
    if not agree or (named and not shared):
        raise damaged(graph_file, _NOT_THIS_MODELS)
