"""Gates on a feature map that several networks share."""

import torch
from timm.layers.squeeze_excite import SEModule
from torch import Tensor, nn


class ChannelSpatialAttention(nn.Module):
    """CBAM: a gate on each channel, then one on each position."""

    def __init__(self, width: int, bias: bool = False, norm: bool = False) -> None:
        super().__init__()
        narrow = max(1, width // 16)
        self.channel = nn.Sequential(
            nn.Conv2d(width, narrow, 1, bias=bias), nn.ReLU(), nn.Conv2d(narrow, width, 1, bias=bias)
        )
        self.spatial = nn.Conv2d(2, 1, 7, padding=3, bias=False)
        self.norm = nn.BatchNorm2d(1) if norm else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        pooled = self.channel(features.amax((2, 3), keepdim=True)) + self.channel(features.mean((2, 3), keepdim=True))
        weighted = features * torch.sigmoid(pooled)
        summary = torch.cat([weighted.amax(1, keepdim=True), weighted.mean(1, keepdim=True)], 1)
        return weighted * torch.sigmoid(self.norm(self.spatial(summary)))


def squeeze_excite(width: int, ratio: int) -> nn.Module:
    return SEModule(width, rd_channels=max(1, width // ratio), bias=False)
