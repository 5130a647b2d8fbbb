"""The lighter TransUNet, trained from scratch, whose size and cost match CFANet's table 5."""

import itertools

import torch
from timm.layers.attention import Attention
from timm.layers.mlp import Mlp
from timm.layers.pos_embed import resample_abs_pos_embed
from torch import Tensor, nn

from speckseg.networks.blocks import AnySize, conv_norm, conv_norm_relu, levels_of, spatial_shape
from speckseg.networks.pretrained_unet import plain_decoder
from speckseg.networks.transunet import DECODER_WIDTHS

_WIDTHS = (128, 256, 512, 1024)
_TOKEN_WIDTH = _WIDTHS[-1]
_POSITIONS_SIDE = 32  # The cells of a 512 px image.
_DROPOUT = 0.1


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            conv_norm_relu(inputs, outputs, 1), conv_norm_relu(outputs, outputs, 3, 2), conv_norm(outputs, outputs, 1)
        )
        self.shortcut = conv_norm(inputs, outputs, 1, 2)

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(self.body(features) + self.shortcut(features))


class _PostNormBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention = Attention(_TOKEN_WIDTH, 4, proj_bias=False, proj_drop=_DROPOUT)
        self.mlp = Mlp(_TOKEN_WIDTH, 512, drop=_DROPOUT)
        self.first_norm = nn.LayerNorm(_TOKEN_WIDTH)
        self.second_norm = nn.LayerNorm(_TOKEN_WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = self.first_norm(tokens + self.attention(tokens))
        mixed: Tensor = self.second_norm(tokens + self.mlp(tokens))
        return mixed


class LightTransUNet(AnySize):
    multiple = 16

    def __init__(self, in_channels: int, classes: int) -> None:
        super().__init__()
        self.stem = conv_norm_relu(in_channels, _WIDTHS[0], 7, 2)
        self.downs = nn.ModuleList(itertools.starmap(_Bottleneck, itertools.pairwise(_WIDTHS)))
        self.embed = nn.Linear(_TOKEN_WIDTH, _TOKEN_WIDTH)
        self.class_token = nn.Parameter(0.02 * torch.randn(1, 1, _TOKEN_WIDTH))
        self.positions = nn.Parameter(0.02 * torch.randn(1, 1 + _POSITIONS_SIDE**2, _TOKEN_WIDTH))
        self.blocks = nn.Sequential(nn.Dropout(_DROPOUT), *(_PostNormBlock() for _ in range(8)))
        self.bridge = conv_norm_relu(_TOKEN_WIDTH, 512, bias=True)
        self.up = plain_decoder([*_WIDTHS[:-1], 512], DECODER_WIDTHS, bias=True)
        self.head = nn.Conv2d(DECODER_WIDTHS[-1], classes, 1)

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        *skips, cells = levels_of(self.stem(image), self.downs)
        tokens = self.embed(cells.flatten(2).transpose(1, 2))
        tokens = torch.cat([self.class_token.expand(tokens.shape[0], -1, -1), tokens], 1)
        tokens = self.blocks(tokens + resample_abs_pos_embed(self.positions, spatial_shape(cells)))
        deepest = self.bridge(tokens[:, 1:].transpose(1, 2).reshape_as(cells))
        return (self.head(self.up([*skips, deepest])),)
