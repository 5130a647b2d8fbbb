"""The whole state of a training, in one safetensors file that is replaced atomically.

Batches and dropout follow from the seed and the step, so no random state needs storing.
"""

import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from speckseg.errors import InputError
from speckseg.progress import log
from speckseg.storage import atomic

_SHORTEST_INTERVAL_S, _LONGEST_INTERVAL_S = 2.0, 25.0
_CHEAP_SHARE, _MOST_SHARE = 0.005, 0.02


@dataclass(frozen=True)
class HistoryPoint:
    step: int
    seconds: float
    loss: float
    validation_dice: float | None


class Standing(BaseModel):
    """Where a training stands."""

    data_digest: str
    batch_size: int
    step: int = 0
    share_done: float = 0
    left_s: float = 0
    """Of the budget."""
    reserve_s: float = 0
    history: list[HistoryPoint] = []


class Checkpoints:
    def __init__(self, path: Path) -> None:
        self.path, self._due_at = path, time.monotonic() + _SHORTEST_INTERVAL_S

    def is_due(self) -> bool:
        return time.monotonic() >= self._due_at

    def standing(self) -> Standing | None:
        if not self.path.exists():
            return None
        try:
            with safe_open(self.path, "pt") as file:
                return Standing.model_validate_json(file.metadata()["standing"])
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{self.path}: it is damaged. Start again with --overwrite and without --resume."
            ) from error

    def save(self, network: torch.nn.Module, optimiser: torch.optim.Optimizer, standing: Standing) -> None:
        started, tensors = time.monotonic(), {f"network/{name}": t for name, t in network.state_dict().items()}
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in state.items()}
        copies = {name: t.to("cpu", memory_format=torch.contiguous_format, copy=True) for name, t in tensors.items()}
        try:
            with atomic(self.path, durable=True) as partial:
                partial.write_bytes(save(copies, {"standing": standing.model_dump_json()}))
        except OSError as error:
            log.warning(
                "%s cannot be written (%s). Any earlier checkpoint stays. Free some space.", self.path, error.strerror
            )
        cost_s = time.monotonic() - started
        interval_s = max(_SHORTEST_INTERVAL_S, min(cost_s / _CHEAP_SHARE, _LONGEST_INTERVAL_S), cost_s / _MOST_SHARE)
        self._due_at = time.monotonic() + interval_s

    def restore(self, network: torch.nn.Module, optimiser: torch.optim.Optimizer) -> None:
        parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
        weights, states = {}, defaultdict[int, dict[str, torch.Tensor]](dict)
        for key, tensor in load_file(self.path).items():
            kind, _, name = key.partition("/")
            if kind == "network":
                weights[name] = tensor
                continue
            index, name = name.split("/")
            # Fused optimisers walk through memory, so a moment must have its parameter's layout.
            like = parameters[int(index)]
            states[int(index)][name] = (
                torch.empty_like(like).copy_(tensor) if tensor.shape == like.shape else tensor.clone()
            )
        network.load_state_dict(weights)
        optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(states)})
