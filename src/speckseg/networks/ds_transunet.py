"""DS-TransUNet (Lin et al., 2022): two Swin encoders at two scales, which trade a summary token at each stage."""

import math
from dataclasses import replace

import torch
from timm.layers.attention import Attention
from timm.layers.mlp import Mlp
from timm.models.swin_transformer import SwinTransformerBlock
from torch import Tensor, nn
from torch.nn import functional

from speckseg.networks.blocks import AnySize, doubled, rescale
from speckseg.networks.encoder import Encoder, EncoderSource

_STRIDES = (4, 8, 16, 32)


def _conv_group_relu(inputs: int, outputs: int) -> nn.Sequential:
    norm = nn.GroupNorm(math.gcd(32, outputs), outputs)
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), norm, nn.ReLU(True))


def _conv_relu(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2), nn.ReLU(True))


class _Stream(nn.Module):
    """One encoder's side of an exchange."""

    def __init__(self, width: int, other_width: int, heads: int, head_width: int, mlp_width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.summary_norm = nn.LayerNorm(width)
        self.to_other = nn.Linear(width, other_width)
        self.attention = nn.Sequential(nn.LayerNorm(width), Attention(width, heads, attn_head_dim=head_width))
        self.mlp = nn.Sequential(nn.LayerNorm(width), Mlp(width, mlp_width))

    def offer(self, level: Tensor) -> tuple[Tensor, Tensor]:
        """The level's tokens, and their summary for the other stream."""
        tokens = self.norm(level.flatten(2).transpose(1, 2))
        return tokens, self.to_other(self.summary_norm(tokens).mean(1, keepdim=True))

    def forward(self, tokens: Tensor, summary: Tensor) -> Tensor:
        tokens = torch.cat([summary, tokens], 1)
        tokens = tokens + self.attention(tokens)
        mixed: Tensor = tokens + self.mlp(tokens)
        return mixed[:, 1:].transpose(1, 2)


class _Fusion(nn.Module):
    def __init__(self, fine: int, coarse: int) -> None:
        super().__init__()
        self.fine = _Stream(fine, coarse, heads=1, head_width=64, mlp_width=256)
        self.coarse = _Stream(coarse, fine, heads=3, head_width=32, mlp_width=128)
        self.mix = nn.Sequential(_conv_group_relu(fine + coarse, fine), _conv_group_relu(fine, fine))

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        fine_tokens, for_coarse = self.fine.offer(fine)
        coarse_tokens, for_fine = self.coarse.offer(coarse)
        fine = self.fine(fine_tokens, for_fine).reshape_as(fine)
        coarse = self.coarse(coarse_tokens, for_coarse).reshape_as(coarse)
        mixed: Tensor = self.mix(torch.cat([fine, doubled(coarse)], 1))
        return mixed


class _SwinStep(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        heads = max(1, width // 64) if width % 64 == 0 else 1
        self.reduce = _conv_group_relu(inputs, width)
        self.blocks = nn.Sequential(
            *(
                SwinTransformerBlock(width, (7, 7), heads, shift_size=shift, always_partition=True, dynamic_mask=True)
                for shift in (0, 3)
            )
        )
        self.from_decoder = _conv_relu(width, width // 2, 1)
        self.from_skip = _conv_relu(width, width // 2, 1)
        self.mix = _conv_relu(width // 2 * 2, width, 3)

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        channels_last = self.reduce(doubled(features)).permute(0, 2, 3, 1)
        features = self.blocks(channels_last).permute(0, 3, 1, 2)
        mixed: Tensor = self.mix(torch.cat([self.from_decoder(features), self.from_skip(skip)], 1))
        return mixed


class _PlainStep(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.reduce = _conv_group_relu(inputs, width)
        self.mix = _conv_relu(2 * width, width, 3)

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        mixed: Tensor = self.mix(torch.cat([self.reduce(doubled(features)), skip], 1))
        return mixed


class DSTransUNet(AnySize):
    multiple = 64

    def __init__(self, source: EncoderSource, classes: int, coarse_encoder: str) -> None:
        super().__init__()
        self.encoder = Encoder(source, _STRIDES)
        self.coarse_encoder = Encoder(replace(source, name=coarse_encoder, weights=None), _STRIDES)
        widths = self.encoder.widths
        self.fusions = nn.ModuleList(map(_Fusion, widths, self.coarse_encoder.widths, strict=True))
        self.full_skip = nn.Conv2d(source.in_channels, 32, 1)
        self.half_skip = nn.Sequential(nn.MaxPool2d(2), _conv_group_relu(32, 64), _conv_group_relu(64, 64))
        self.swin_steps = nn.ModuleList(_SwinStep(widths[level + 1], widths[level]) for level in (2, 1, 0))
        self.half_step = _PlainStep(widths[0], 64)
        self.full_step = _PlainStep(64, 32)
        self.head = nn.Conv2d(32, classes, 1)
        self.quarter_head = nn.Conv2d(widths[0], classes, 1)
        self.deep_head = nn.Conv2d(widths[3], classes, 1)

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        # Patches of 4 px on a halved image cover the paper's 8 px, and keep the pretrained patch embedding.
        streams = zip(self.encoder(image), self.coarse_encoder(functional.avg_pool2d(image, 2)), strict=True)
        *skips, deepest = (fuse(*levels) for fuse, levels in zip(self.fusions, streams, strict=True))
        full_skip = self.full_skip(image)
        quarter = deepest
        for step in self.swin_steps:
            quarter = step(quarter, skips.pop())
        half = self.half_step(quarter, self.half_skip(full_skip))
        prediction = self.head(self.full_step(half, full_skip))
        if not self.training:
            return (prediction,)
        return prediction, rescale(self.quarter_head(quarter).float(), 4), rescale(self.deep_head(deepest).float(), 32)
