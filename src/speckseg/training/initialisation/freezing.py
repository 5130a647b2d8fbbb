"""Leave a pretrained encoder's first layers as they are. They work on the largest maps, so they cost the most."""

from typing import Any

from torch import nn

from speckseg.networks.encoder import Encoder


def freeze_first_layers(network: nn.Module, stride: int) -> None:
    """In each encoder, those up to its last feature map of at most `stride`."""
    for encoder in network.modules():
        if isinstance(encoder, Encoder):
            for layer in _layers_up_to(encoder.backbone, stride):
                for parameter in layer.parameters(recurse=False):  # A container also holds later layers.
                    parameter.requires_grad_(False)


def _layers_up_to(backbone: Any, stride: int) -> list[nn.Module]:
    ends = [level["module"] for level in backbone.feature_info.get_dicts() if level["reduction"] <= stride]
    if not ends:
        return []
    named = list(backbone.named_modules())[1:]
    inside = [index for index, (name, _) in enumerate(named) if _dotted(name).startswith(_dotted(ends[-1]))]
    return [layer for _, layer in named[: max(inside, default=-1) + 1]]


def _dotted(name: str) -> str:
    """timm flattens some names, such as stages.0 to stages_0."""
    return f"{name}.".replace("_", ".")
