"""Layers that take 2 or 3 spatial dimensions."""

from torch import nn

CONVOLUTIONS: dict[int, type[nn.Conv2d | nn.Conv3d]] = {2: nn.Conv2d, 3: nn.Conv3d}
BATCH_NORMS: dict[int, type[nn.BatchNorm2d | nn.BatchNorm3d]] = {2: nn.BatchNorm2d, 3: nn.BatchNorm3d}


def plain_conv(inputs: int, outputs: int, kernel: int = 3, *, dims: int) -> nn.Module:
    """It keeps the size, and has no bias, norm or activation."""
    return CONVOLUTIONS[dims](inputs, outputs, kernel, padding=kernel // 2, bias=False)
