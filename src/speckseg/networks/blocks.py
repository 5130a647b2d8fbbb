"""Parts that several networks share."""

from collections.abc import Iterable, Sequence

from torch import Tensor, nn
from torch.nn import functional

from speckseg.networks.dimensions import BATCH_NORMS, CONVOLUTIONS

type Outputs = Tensor | tuple[Tensor, ...]


class AnySize(nn.Module):
    """Pads the input to the multiple that `segment` needs, and crops the logits back."""

    multiple = 32

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        """The logits at the input's size, then any side outputs."""
        raise NotImplementedError

    def forward(self, image: Tensor) -> Outputs:
        sides = spatial_shape(image)
        padding = [amount for side in reversed(sides) for amount in (0, -side % self.multiple)]
        if any(padding):
            crop = (slice(None), slice(None), *map(slice, sides))
            outputs = tuple(logits[crop] for logits in self.segment(functional.pad(image, padding)))
        else:
            outputs = self.segment(image)
        return outputs if self.training and len(outputs) > 1 else outputs[0]


def conv_norm_relu(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dims: int = 2, bias: bool = False
) -> nn.Sequential:
    conv = CONVOLUTIONS[dims](inputs, outputs, kernel, stride, kernel // 2, bias=bias)
    return nn.Sequential(conv, BATCH_NORMS[dims](outputs), nn.ReLU(True))


def conv_norm(
    inputs: int, outputs: int, kernel: int | tuple[int, int] = 3, stride: int = 1, dilation: int = 1, bias: bool = False
) -> nn.Sequential:
    height, width = (kernel, kernel) if isinstance(kernel, int) else kernel
    padding = (dilation * (height // 2), dilation * (width // 2))
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=bias)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


def double_conv(inputs: int, outputs: int, middle: int | None = None, bias: bool = True) -> nn.Sequential:
    middle = middle or outputs
    return nn.Sequential(conv_norm_relu(inputs, middle, bias=bias), conv_norm_relu(middle, outputs, bias=bias))


def levels_of(first: Tensor, layers: Iterable[nn.Module]) -> list[Tensor]:
    """`first`, then each layer's output as they are applied in turn."""
    levels = [first]
    for layer in layers:
        levels.append(layer(levels[-1]))
    return levels


def spatial_shape(features: Tensor) -> list[int]:
    """As plain numbers, which an export keeps as constants."""
    return [int(side) for side in features.shape[2:]]


def background_probability(logits: Tensor) -> Tensor:
    return (-logits.logsumexp(1, keepdim=True)).sigmoid()


def rescale(features: Tensor, factor: float, align_corners: bool = False) -> Tensor:
    if factor == 1:
        return features
    mode = "bilinear" if features.ndim == 4 else "trilinear"
    return functional.interpolate(features, scale_factor=factor, mode=mode, align_corners=align_corners)


def resized(features: Tensor, sides: Sequence[int]) -> Tensor:
    if spatial_shape(features) == list(sides):
        return features
    return functional.interpolate(features, list(sides), mode="bilinear")


def doubled(features: Tensor) -> Tensor:
    """Twice the size, by repeating each value."""
    return functional.interpolate(features, scale_factor=2)


def start_as_background(head: nn.Conv2d | nn.Conv3d) -> None:
    """Lesions are rare. A head that knows so does not spend its first steps unlearning a half-lit image."""
    assert head.bias is not None
    nn.init.constant_(head.bias, -3.0)
