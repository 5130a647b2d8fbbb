"""Write a trained network as a model folder."""

import copy
import io
import warnings
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save
from torch import nn
from torch.onnx.utils import register_custom_op_symbolic

from speckseg.config.plan import Plan
from speckseg.core.storage import file_digest, move_durably, require_replaceable, scratch_folder, write_json
from speckseg.model.card import FORMAT_VERSION, ModelCard
from speckseg.model.folder import CARD_FILE, CLOSE_UP_FILE, EIGHT_BIT_FILES, GRAPH_FILES, WEIGHTS_FILE
from speckseg.model.quantising import write_quantised
from speckseg.model.runtimes.selection import input_shapes
from speckseg.networks.close_up import CloseUpNetwork

MAX_WEIGHTS = 500_000_000
"""An ONNX file holds 2 GB."""
_OPSET = 18


def saving_estimate_s(network: nn.Module, plan: Plan) -> float:
    """Export takes time for each layer, and writing and quantising for each weight."""
    weight_s = 6e-8 if plan.network.eight_bit else 2e-8
    graph_s = 0.003 * len(network.state_dict()) + weight_s * sum(p.numel() for p in network.parameters())
    return 0.3 + len(input_shapes(plan)) * graph_s


def save_model(folder: Path, network: nn.Module, card: ModelCard) -> None:
    with scratch_folder(folder) as scratch:
        publish_model(scratch, folder, export_model(scratch, network, card))


def export_model(folder: Path, network: nn.Module, card: ModelCard) -> ModelCard:
    """Write the weights and graphs into a scratch folder. The card that describes them comes back."""
    network = copy.deepcopy(network).cpu().eval()
    # Copies, since safetensors refuses tied weights and the channels-last layout.
    tensors = {name: t.clone(memory_format=torch.contiguous_format) for name, t in network.state_dict().items()}
    (folder / WEIGHTS_FILE).write_bytes(save(tensors))
    graphs = []
    for name, shape in input_shapes(card.plan).items():
        if name == CLOSE_UP_FILE:
            _export(CloseUpNetwork(network).eval(), shape, folder / name)
        else:
            _export(network, shape, folder / name, takes_any_size=card.plan.preprocessing.tile_growth > 1)
        graphs.append(name)
        if card.plan.network.eight_bit:
            write_quantised(folder / name, folder / EIGHT_BIT_FILES[name])
            graphs.append(EIGHT_BIT_FILES[name])
    has_depthwise = any(
        getattr(layer, "groups", 1) == getattr(layer, "in_channels", 0) > 2 for layer in network.modules()
    )
    facts = {
        "format_version": FORMAT_VERSION,
        "weights_digest": file_digest(folder / WEIGHTS_FILE),
        "graph_digests": {name: file_digest(folder / name) for name in graphs},
        "bears_bfloat16": not has_depthwise,
    }
    return card.model_copy(update=facts)


def publish_model(scratch: Path, folder: Path, card: ModelCard) -> None:
    """Move an exported model into its folder. The card goes last, so a folder that has one is complete."""
    write_json(scratch / CARD_FILE, card.model_dump(mode="json"))
    require_replaceable(folder / name for name in (CARD_FILE, WEIGHTS_FILE, *GRAPH_FILES))
    for name in (CARD_FILE, *GRAPH_FILES):
        (folder / name).unlink(missing_ok=True)
    for name in (WEIGHTS_FILE, *card.graph_digests, CARD_FILE):
        move_durably(scratch / name, folder / name)


def _export(network: nn.Module, shape: tuple[int, ...], path: Path, takes_any_size: bool = False) -> None:
    example = torch.zeros(1, *shape)
    free_axes = {0: "batch"}
    if takes_any_size:
        free_axes |= {axis: f"side_{axis - 1}" for axis in range(2, example.ndim)}
    graph = io.BytesIO()  # The exporter takes no path that is not UTF-8.
    register_custom_op_symbolic("aten::_upsample_bicubic2d_aa", _antialiased_bicubic, _OPSET)
    with warnings.catch_warnings(action="ignore"):  # The tracer warns that sizes become constants, as they should.
        torch.onnx.export(
            network,
            (example,),
            graph,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=["logits"],
            dynamic_axes={"image": free_axes, "logits": free_axes},
            opset_version=_OPSET,
            dynamo=False,
        )
    path.write_bytes(graph.getbuffer())


def _antialiased_bicubic(graph: Any, features: Any, sides: Any, *_: Any) -> Any:
    """How transformers resize their position embeddings. The exporter has no rule of its own for it."""
    absent = graph.op("prim::Constant")
    absent.setType(torch.OptionalType.ofTensor())
    return graph.op(
        "Resize",
        *(features, absent, absent, sides),
        axes_i=[2, 3],
        mode_s="cubic",
        antialias_i=1,
        cubic_coeff_a_f=-0.5,
        exclude_outside_i=1,
    )
