"""Leave a pretrained encoder's first layers as they are. They work on the largest maps, so they cost the most."""

from torch import nn

from speckseg.networks.encoder import Encoder


def freeze_first_layers(network: nn.Module, stride: int) -> None:
    """In each encoder, those up to its last feature map of at most `stride`."""
    for backbone in (part.backbone for part in network.modules() if isinstance(part, Encoder)):
        ends = [level["module"] for level in backbone.feature_info.get_dicts() if level["reduction"] <= stride]
        named = list(backbone.named_modules())[1:]
        # timm flattens some names, such as stages.0 to stages_0.
        last = f"{ends[-1]}.".replace("_", ".") if ends else None
        inside = [i for i, (name, _) in enumerate(named) if last and f"{name}.".replace("_", ".").startswith(last)]
        for _, layer in named[: max(inside, default=-1) + 1]:
            for parameter in layer.parameters(recurse=False):  # A container also holds later layers.
                parameter.requires_grad_(False)
