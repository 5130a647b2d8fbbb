"""Choose the fastest way to run a stored model."""

import math
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from speckseg.config.plan import Plan
from speckseg.core.errors import unknown_name
from speckseg.core.progress import log
from speckseg.model.card import ModelCard
from speckseg.model.folder import CLOSE_UP_FILE, EIGHT_BIT_FILES, ONNX_FILE, WEIGHTS_FILE
from speckseg.model.integrity import checked_file
from speckseg.model.runtimes.interface import Runtime
from speckseg.model.runtimes.onnx_runtime import OnnxRuntime
from speckseg.model.runtimes.openvino_runtime import OpenVinoRuntime, has_bfloat16
from speckseg.model.runtimes.pooled import Pooled
from speckseg.preprocessing.prompts import PROMPT_CHANNELS

if TYPE_CHECKING:
    from torch import nn

_PRECISIONS = ("auto", "float32")
_CPU_BATCH_VOXELS = 2**16
_GPU_BATCH_VOXELS = 2**22


def batch_size(plan: Plan, device: str) -> int:
    """A frame is one patch, and a grown tile fills a CPU by itself."""
    config = plan.preprocessing
    is_single = config.view == "frames" or (config.tile_growth > 1 and device == "cpu")
    return 1 if is_single else _most_patches(plan, device)


def _most_patches(plan: Plan, device: str) -> int:
    """On a CPU, larger batches fall out of its cache."""
    voxels = _CPU_BATCH_VOXELS if device == "cpu" else _GPU_BATCH_VOXELS
    return max(1, voxels // math.prod(plan.preprocessing.patch))


def input_shapes(plan: Plan) -> dict[str, tuple[int, ...]]:
    """The (channels, *space) that each of a model's stages takes, by the name of its graph."""
    channels = plan.preprocessing.network_channels
    shapes = {ONNX_FILE: (channels, *plan.preprocessing.network_sides)}
    if plan.close_up.enabled:
        shapes[CLOSE_UP_FILE] = (channels + PROMPT_CHANNELS, *plan.close_up_sides)
    return shapes


def network_to_name(device: str, network: str) -> str | None:
    """For a caller that trusts `network`: a GPU needs it named, and a CPU runs the stored graph faster."""
    return None if device == "cpu" else network


def open_runtimes(
    folder: Path, card: ModelCard, device: str, network: str | None, precision: str
) -> tuple[Runtime, Runtime | None]:
    """The first pass's, and then the close-up stage's if there is one."""
    if precision not in _PRECISIONS:
        raise unknown_name("precision", precision, _PRECISIONS)
    if not network and card.plan.network.is_custom and device != "cpu":
        log.warning("This model is of a custom network, and runs on the CPU unless --network names that.")
        device = "cpu"
    size = batch_size(card.plan, device)
    # Only the slices of a slab model's close-up come several at a time.
    close_up_size = _most_patches(card.plan, device) if card.plan.preprocessing.view == "slabs" else 1
    is_exact = precision == "float32"
    has_close_up = card.plan.close_up.enabled
    if device == "cpu" and not network:
        graph = partial(_graph_runtime, folder, card, is_exact)
        return graph(ONNX_FILE, size), graph(CLOSE_UP_FILE, close_up_size) if has_close_up else None
    from speckseg.model.runtimes.torch_runtime import TorchRuntime, load_network
    from speckseg.networks.close_up import CloseUpNetwork

    plan = card.plan.with_settings(network=network or card.plan.network.name)
    module = load_network(card.model_copy(update={"plan": plan}), checked_file(folder, WEIGHTS_FILE, card))

    def in_torch(stage: nn.Module, stage_size: int) -> Runtime:
        float32 = is_exact or not card.bears_bfloat16
        runtime = TorchRuntime(stage, device, plan.preprocessing.network_dims, stage_size, float32)
        return runtime if device == "cpu" else Pooled(runtime, _most_patches(plan, device))

    return in_torch(module, size), in_torch(CloseUpNetwork(module).eval(), close_up_size) if has_close_up else None


def _graph_runtime(folder: Path, card: ModelCard, is_exact: bool, graph_file: str, size: int) -> Runtime:
    if not is_exact and card.plan.network.eight_bit:
        return OnnxRuntime(checked_file(folder, EIGHT_BIT_FILES[graph_file], card), size)
    graph = checked_file(folder, graph_file, card)
    if not is_exact and card.bears_bfloat16 and has_bfloat16():
        with suppress(OSError, RuntimeError):  # ONNX Runtime knows more operators, and names a damaged file.
            return OpenVinoRuntime(graph, size)
    return OnnxRuntime(graph, size)
