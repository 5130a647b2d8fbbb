"""CCBANet (Nguyen et al., MICCAI 2021): cascading context, and attention balanced over inside, edge and outside."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from speckseg.core.errors import InputError
from speckseg.networks.attention import squeeze_excite
from speckseg.networks.blocks import (
    AnySize,
    background_probability,
    conv_norm,
    conv_norm_relu,
    double_conv,
    rescale,
    resized,
    spatial_shape,
)
from speckseg.networks.encoder import EncoderSource, timm_model

_SE_RATIO = 16
_CONTEXT_WIDTHS = (16, 16, 32, 64)
_DECODER_WIDTHS = (64, 64, 128, 256, 512)


def _conv_drop(inputs: int, outputs: int, kernel: int = 3, rate: float = 0.5) -> nn.Sequential:
    return nn.Sequential(conv_norm_relu(inputs, outputs, kernel, bias=True), nn.Dropout2d(rate))


def _grid_means(features: Tensor, cells: int) -> Tensor:
    """Adaptive average pooling as two products, since ONNX has it only for sides that the grid divides."""

    def averager(side: int) -> Tensor:
        matrix = np.zeros((cells, side), np.float32)
        for cell, row in enumerate(matrix):
            start = cell * side // cells
            stop = math.ceil((cell + 1) * side / cells)
            row[start:stop] = 1
        return torch.from_numpy(matrix / matrix.sum(1, keepdims=True)).to(features)

    height, width = spatial_shape(features)
    return averager(height) @ features @ averager(width).T


class _NonLocal(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Conv2d(width, width // 2, 1) for _ in range(3))
        self.exit = conv_norm(width // 2, width, 1, bias=True)
        nn.init.zeros_(self.exit.get_parameter("1.weight"))

    def forward(self, features: Tensor) -> Tensor:
        window = [min(2, side) for side in spatial_shape(features)]
        pooled = (functional.max_pool2d(part(features), window, ceil_mode=True) for part in (self.key, self.value))
        maps = self.query(features), *pooled
        query, key, value = (part.flatten(2).transpose(1, 2)[:, None].contiguous() for part in maps)
        attended = functional.scaled_dot_product_attention(query, key, value, scale=1)
        context: Tensor = self.exit(attended[:, 0].transpose(1, 2).reshape_as(maps[0]))
        return features + context


class _Context(nn.Module):
    """What one level tells each finer one."""

    def __init__(self, inputs: int, width: int, finest_grid: int, finer_widths: Sequence[int]) -> None:
        super().__init__()
        self.grids = [finest_grid * factor for factor in (1, 3, 5)]
        self.pooled = nn.ModuleList(nn.Sequential(nn.Conv2d(inputs, width, 1), nn.ReLU()) for _ in self.grids)
        self.non_local = nn.Sequential(_conv_drop(inputs, width, 1), _NonLocal(width))
        self.exits = nn.ModuleList(_conv_drop(4 * width, outputs) for outputs in finer_widths)

    def forward(self, level: Tensor) -> list[Tensor]:
        sides = spatial_shape(level)
        pooled = (mix(_grid_means(level, cells)) for mix, cells in zip(self.pooled, self.grids, strict=True))
        joined = torch.cat([*(resized(part, sides) for part in pooled), self.non_local(level)], 1)
        return [rescale(exit(joined), 2 ** (len(self.exits) - finer)) for finer, exit in enumerate(self.exits)]


class _BalancingAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.regions = nn.ModuleList(_conv_drop(width, width // 3) for _ in range(3))
        self.fuse = nn.Sequential(squeeze_excite(width // 3 * 3, _SE_RATIO), _conv_drop(width // 3 * 3, width))

    def forward(self, level: Tensor, side_logits: Tensor) -> Tensor:
        background = background_probability(side_logits)
        edge = 1 - (2 * background - 1).abs()
        weights = (1 - background - edge).relu(), edge, (background - edge).relu()
        regions = [mix(level * weight) for mix, weight in zip(self.regions, weights, strict=True)]
        balanced: Tensor = self.fuse(torch.cat(regions, 1))
        return level + balanced


class _Step(nn.Module):
    def __init__(self, level_width: int, inputs: int, outputs: int, classes: int) -> None:
        super().__init__()
        joined = 2 * level_width + inputs
        self.side = nn.Sequential(_conv_drop(inputs, inputs // 4, rate=0.1), nn.Conv2d(inputs // 4, classes, 1))
        self.attention = _BalancingAttention(level_width)
        self.non_local = _NonLocal(inputs)
        self.mix = nn.Sequential(squeeze_excite(joined, _SE_RATIO), double_conv(joined, outputs, joined // 4))

    def forward(self, features: Tensor, level: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        side_logits = self.side(features)
        joined = torch.cat([self.attention(level, side_logits), self.non_local(features), context], 1)
        return rescale(self.mix(joined), 2), side_logits


class CCBANet(AnySize):
    def __init__(self, source: EncoderSource, classes: int) -> None:
        super().__init__()
        self.backbone = timm_model(source, features_only=True)
        levels = self.backbone.feature_info
        if levels.reduction() != [2, 4, 8, 16, 32] or not isinstance(self.backbone, nn.ModuleDict):
            raise InputError(
                f"ccbanet puts gates between a ResNet's stages, and cannot take the encoder '{source.name}'."
            )
        widths = levels.channels()
        self.gates = nn.ModuleList(squeeze_excite(width, _SE_RATIO) for width in widths)
        self.contexts = nn.ModuleList(
            _Context(widths[level], _CONTEXT_WIDTHS[level - 1], 5 - level, widths[:level]) for level in (1, 2, 3, 4)
        )
        self.bridge = double_conv(widths[4], _DECODER_WIDTHS[4], widths[4] // 4)
        self.steps = nn.ModuleList(
            _Step(widths[level], _DECODER_WIDTHS[level + 1], _DECODER_WIDTHS[level], classes) for level in range(4)
        )
        self.head = nn.Sequential(_conv_drop(_DECODER_WIDTHS[0], 32, rate=0.1), nn.Conv2d(32, classes, 1))

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        levels: list[Tensor] = []
        features = image
        for name, layer in self.backbone.items():
            features = layer(features)
            if name in self.backbone.return_layers:
                features = self.gates[len(levels)](features)
                levels.append(features)
        told = [context(level) for context, level in zip(self.contexts, levels[1:], strict=True)]
        features = rescale(self.bridge(features), 2)
        sides = []
        for level in (3, 2, 1, 0):
            context = sum(from_deeper[level] for from_deeper in told[level:])
            features, side_logits = self.steps[level](features, levels[level], context)
            if self.training:
                sides.append(rescale(side_logits.float(), 2 ** (level + 1)))
        return self.head(features), *reversed(sides)
