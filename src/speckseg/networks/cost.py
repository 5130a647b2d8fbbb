"""Count a network's parameters and arithmetic."""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from speckseg.config.network import is_custom_network
from speckseg.networks.factory import create


def network_cost(name: str, in_channels: int, classes: int, side_px: int) -> tuple[int, int]:
    """The parameters, and the multiply-adds of convolutions and matrix products in predicting one square image."""
    # The meta device holds shapes and no values, which a user's code may need.
    with torch.device("cpu" if is_custom_network(name) else "meta"), sdpa_kernel(SDPBackend.MATH):
        network = create(name, in_channels, classes, pretrained=False).eval()
        with FlopCounterMode(display=False) as counter:
            network(torch.empty(1, in_channels, side_px, side_px))
    return sum(parameter.numel() for parameter in network.parameters()), counter.get_total_flops() // 2
