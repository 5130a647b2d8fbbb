"""Parts that several networks share."""

from typing import TypeAlias

from torch import Tensor, nn
from torch.nn import functional

Outputs: TypeAlias = Tensor | tuple[Tensor, ...]


class AnySize(nn.Module):
    """Pads the input to the multiple that `segment` needs, and crops the logits back."""

    multiple = 32

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        """The logits at the input's size, then any side outputs."""
        raise NotImplementedError

    def forward(self, image: Tensor) -> Outputs:
        sides = [int(side) for side in image.shape[2:]]
        padding = [amount for side in reversed(sides) for amount in (0, -side % self.multiple)]
        if any(padding):
            crop = (slice(None), slice(None), *map(slice, sides))
            outputs = tuple(logits[crop] for logits in self.segment(functional.pad(image, padding)))
        else:
            outputs = self.segment(image)
        return outputs if self.training and len(outputs) > 1 else outputs[0]


def conv_norm_relu(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dims: int = 2) -> nn.Sequential:
    conv, norm = (nn.Conv2d, nn.BatchNorm2d) if dims == 2 else (nn.Conv3d, nn.BatchNorm3d)
    return nn.Sequential(conv(inputs, outputs, kernel, stride, kernel // 2, bias=False), norm(outputs), nn.ReLU(True))


def rescale(features: Tensor, factor: float, align_corners: bool = False) -> Tensor:
    if factor == 1:
        return features
    return functional.interpolate(features, scale_factor=factor, mode="bilinear", align_corners=align_corners)


def start_as_background(head: nn.Conv2d | nn.Conv3d) -> None:
    """Lesions are rare. A head that knows so does not spend its first steps unlearning a half-lit image."""
    assert head.bias is not None
    nn.init.constant_(head.bias, -3.0)
