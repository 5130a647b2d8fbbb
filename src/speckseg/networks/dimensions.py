"""Layers that take 2 or 3 spatial dimensions."""

from torch import Tensor, nn
from torch.nn import functional

CONVOLUTIONS: dict[int, type[nn.Conv2d | nn.Conv3d]] = {2: nn.Conv2d, 3: nn.Conv3d}
BATCH_NORMS: dict[int, type[nn.BatchNorm2d | nn.BatchNorm3d]] = {2: nn.BatchNorm2d, 3: nn.BatchNorm3d}


def plain_conv(inputs: int, outputs: int, kernel: int = 3, *, dims: int) -> nn.Module:
    """It keeps the size, and has no bias, norm or activation."""
    return CONVOLUTIONS[dims](inputs, outputs, kernel, padding=kernel // 2, bias=False)


def rescale_linearly(features: Tensor, factor: float, align_corners: bool = False) -> Tensor:
    mode = "bilinear" if features.ndim == 4 else "trilinear"
    return functional.interpolate(features, scale_factor=factor, mode=mode, align_corners=align_corners)
