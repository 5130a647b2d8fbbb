"""The optimiser, with a separate rate for pretrained layers."""

import torch

from speckseg.config.training import TrainingConfig
from speckseg.training.optimisers.muon import Muon

_BETAS = (0.9, 0.99)


def make_optimiser(network: torch.nn.Module, config: TrainingConfig, bfloat16: bool) -> torch.optim.Optimizer:
    """Each group carries its `peak_lr`, for the schedule to scale."""
    grouped: dict[tuple[float, float], list[torch.nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        rate = config.encoder_learning_rate if "backbone" in name.split(".") else config.learning_rate
        spared = config.optimiser in ("muon", "adamw") and parameter.ndim <= 1  # The papers decay every parameter.
        grouped.setdefault((rate, 0 if spared else config.weight_decay), []).append(parameter)
    groups = [{"params": found, "peak_lr": rate, "weight_decay": decay} for (rate, decay), found in grouped.items()]
    match config.optimiser:
        case "muon":
            return Muon(groups, _BETAS, torch.bfloat16 if bfloat16 else torch.float32)
        case "adamw":
            return torch.optim.AdamW(groups, betas=_BETAS, fused=True)
        case "adam":
            return torch.optim.Adam(groups, fused=True)
        case "nadam":
            return torch.optim.NAdam(groups)
        case "sgd":
            return torch.optim.SGD(groups, momentum=0.9, fused=True)
