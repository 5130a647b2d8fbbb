"""CFANet (Cao et al., Sensors 23(21):8739): context feature fusion and channel-spatial attention on a U shape."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from speckseg.networks.attention import ChannelSpatialAttention
from speckseg.networks.blocks import AnySize, conv_norm, conv_norm_relu, rescale
from speckseg.networks.encoder import Encoder, EncoderSource

_WIDTHS = (64, 64, 128, 256)


class ContextFeatureFusion(nn.Module):
    """CFF (eq. 1-2): a level and all deeper ones, joined at its size and mixed by one kernel size per level."""

    def __init__(self, input_widths: Sequence[int], width: int) -> None:
        super().__init__()
        joined = len(input_widths) * width
        self.reductions = nn.ModuleList(conv_norm_relu(inputs, width) for inputs in input_widths)
        self.branches = nn.ModuleList(conv_norm_relu(joined, width, 2 * i + 1) for i in range(len(input_widths)))
        self.fuse = conv_norm(joined, width, 1)

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        resized = [rescale(reduce(levels[i]), 2**i, align_corners=True) for i, reduce in enumerate(self.reductions)]
        joined = torch.cat(resized, 1)
        fused: Tensor = self.fuse(torch.cat([branch(joined) for branch in self.branches], 1))
        return fused


class _PlainSkip(nn.Module):
    """In place of CFF: the level as it is. Only an encoder of other widths than ResNet-34's needs a projection."""

    def __init__(self, input_widths: Sequence[int], width: int) -> None:
        super().__init__()
        self.project = nn.Identity() if input_widths[0] == width else conv_norm(input_widths[0], width, 1)

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        skip: Tensor = self.project(levels[0])
        return skip


class _DecoderStep(nn.Module):
    def __init__(self, inputs: int, outputs: int, mixes_first: bool) -> None:
        super().__init__()
        self.mix = conv_norm_relu(inputs, inputs) if mixes_first else nn.Identity()
        self.reduce = conv_norm_relu(inputs, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        reduced: Tensor = self.reduce(rescale(self.mix(features), 2, align_corners=True))
        return reduced


class CFANet(AnySize):
    def __init__(self, source: EncoderSource, classes: int, cff: bool, ecsa: bool) -> None:
        super().__init__()
        self.encoder = Encoder(source, (2, 4, 8, 16, 32))
        widths = self.encoder.widths
        self.attention = ChannelSpatialAttention(widths[4]) if ecsa else None
        skip = ContextFeatureFusion if cff else _PlainSkip
        self.fusions = nn.ModuleList(skip(widths[level:], _WIDTHS[level]) for level in (3, 2, 1))
        self.steps = nn.ModuleList(
            _DecoderStep(widths[4] if level == 3 else _WIDTHS[level + 1], _WIDTHS[level], mixes_first=level < 3)
            for level in (3, 2, 1)
        )
        self.last_step = _DecoderStep(_WIDTHS[1], widths[0], mixes_first=True)
        self.head = nn.Sequential(
            _DecoderStep(widths[0], 32, mixes_first=False), conv_norm_relu(32, 32), nn.Conv2d(32, classes, 1)
        )

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        levels = self.encoder(image)
        # ECSA (eq. 3-5, as the prose explains them) is the attended features plus the plain ones.
        features = levels[4] + self.attention(levels[4]) if self.attention else levels[4]
        for level, step, fusion in zip((3, 2, 1), self.steps, self.fusions, strict=True):
            features = torch.relu(step(features) + fusion(levels[level:]))
        return (self.head(self.last_step(features) + levels[0]),)
