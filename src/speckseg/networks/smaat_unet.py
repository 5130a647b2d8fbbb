"""SmaAt-UNet (Trebing et al., 2021): a U-Net of separable convolutions, with attention on its skips."""

import torch
from torch import Tensor, nn

from speckseg.networks.attention import ChannelSpatialAttention
from speckseg.networks.blocks import conv_norm_relu
from speckseg.networks.unet import WIDTHS, UNet


class _Separable(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(2 * inputs, 2 * inputs, 3, padding=1, groups=2 * inputs)
        self.pointwise = conv_norm_relu(2 * inputs, outputs, 1, bias=True)

    def forward(self, features: Tensor) -> Tensor:
        # Two kernels a channel, stated as one kernel on each of two copies, which has a fast implementation.
        mixed: Tensor = self.pointwise(self.depthwise(torch.cat([features, features], 1)))
        return mixed


def _double_separable(inputs: int, outputs: int, middle: int) -> nn.Module:
    return nn.Sequential(_Separable(inputs, middle), _Separable(middle, outputs))


class SmaAtUNet(UNet):
    def __init__(self, in_channels: int, classes: int) -> None:
        super().__init__(in_channels, classes, _double_separable)
        self.attentions = nn.ModuleList(ChannelSpatialAttention(width, bias=True, norm=True) for width in WIDTHS)

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        levels = [attend(level) for attend, level in zip(self.attentions, self.down(image), strict=True)]
        return (self.head(self.up(levels)),)
