"""The whole state of a training, in one safetensors file that is replaced atomically.

Batches and dropout follow from the seed and the step, so no random state needs storing.
"""

from collections import defaultdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from speckseg.core.errors import InputError
from speckseg.core.storage import atomic
from speckseg.training.state import TrainingState

_STATE_KEY = "standing"


def save_checkpoint(
    path: Path, network: torch.nn.Module, optimiser: torch.optim.Optimizer, state: TrainingState
) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in moments.items()}
    copies = {name: t.to("cpu", memory_format=torch.contiguous_format, copy=True) for name, t in tensors.items()}
    with atomic(path, durable=True) as partial:
        partial.write_bytes(save(copies, {_STATE_KEY: state.model_dump_json()}))


def read_state(path: Path) -> TrainingState | None:
    """None if there is no checkpoint."""
    if not path.exists():
        return None
    try:
        with safe_open(path, "pt") as file:
            return TrainingState.model_validate_json(file.metadata()[_STATE_KEY])
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: it is damaged. Start again with --overwrite and without --resume.") from error


def restore_checkpoint(path: Path, network: torch.nn.Module, optimiser: torch.optim.Optimizer) -> None:
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    weights = {}
    moments = defaultdict[int, dict[str, torch.Tensor]](dict)
    for key, tensor in load_file(path).items():
        kind, _, name = key.partition("/")
        if kind == "network":
            weights[name] = tensor
            continue
        index, name = name.split("/")
        # Fused optimisers walk through memory, so a moment must have its parameter's layout.
        parameter = parameters[int(index)]
        has_its_shape = tensor.shape == parameter.shape
        moments[int(index)][name] = torch.empty_like(parameter).copy_(tensor) if has_its_shape else tensor.clone()
    network.load_state_dict(weights)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(moments)})
