"""Faster backward passes on the CPU, for the layers that EfficientNet and its kin spend their time in.

For depthwise convolutions, oneDNN has fast kernels only for a stride of 1 (the input's gradient) and for kernels up
to 3 wide (the weight's). Elsewhere it is 10 to 20 times slower, so both gradients are restated in the fast forms.
"""

import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight

from speckseg.model.runtimes.torch_runtime import has_onednn

_FAST_WIDTH = 3
_THIN_VOXELS = 2


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(features, weight)
        ctx.stride = stride
        return functional.conv2d(features, weight, None, stride, weight.shape[-1] // 2, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        features, weight = ctx.saved_tensors
        stride = ctx.stride
        channels, _, _, kernel = weight.shape
        spread = gradient = gradient.contiguous(memory_format=torch.channels_last)
        if stride > 1:
            spread = torch.zeros_like(features)
            spread[:, :, ::stride, ::stride] = gradient
        to_features = functional.conv2d(spread, weight.flip(2, 3), None, 1, kernel // 2, groups=channels)
        if kernel <= _FAST_WIDTH:
            to_weight = conv2d_weight(features, weight.shape, gradient, stride, kernel // 2, 1, channels)
            return to_features, to_weight, None
        padded = functional.pad(features, [kernel // 2] * 4)
        strips = []
        for start in range(0, kernel, _FAST_WIDTH):
            width = min(_FAST_WIDTH, kernel - start)
            shifted = padded[..., start : start + features.shape[-1] + width - 1]
            shifted = shifted.contiguous(memory_format=torch.channels_last)
            strips.append(conv2d_weight(shifted, (channels, 1, kernel, width), gradient, stride, 0, 1, channels))
        return to_features, torch.cat(strips, 3), None


@contextmanager
def fast_layers(network: nn.Module) -> Iterator[None]:
    """Within the block, the network's slow layers compute the same values in a faster way."""
    forwards: dict[nn.Module, Callable[..., Tensor]] = {}
    for layer in network.modules() if has_onednn() else ():
        if _is_slow_depthwise(layer):
            forwards[layer] = _depthwise
        elif type(layer) is nn.Conv3d and layer.weight.device.type == "cpu":
            forwards[layer] = _thin_in_float32
    for layer, forward in forwards.items():
        layer.forward = types.MethodType(forward, layer)
    try:
        yield
    finally:
        for layer in forwards:
            del layer.forward


def _thin_in_float32(layer: nn.Conv3d, features: Tensor) -> Tensor:
    """On thin maps oneDNN's bfloat16 weight gradients are wrong. All the other layers can then stay in bfloat16."""
    if min(features.shape[2:]) > _THIN_VOXELS:
        return nn.Conv3d.forward(layer, features)
    with torch.autocast("cpu", enabled=False):
        output = nn.Conv3d.forward(layer, features.float())
    return output.to(features.dtype)


def _is_slow_depthwise(layer: nn.Module) -> bool:
    if type(layer) is not nn.Conv2d or not 1 < layer.groups == layer.in_channels == layer.out_channels:
        return False
    kernel = layer.kernel_size[0]
    stride = layer.stride[0]
    geometry = (layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.padding_mode)
    is_plain = geometry == ((kernel,) * 2, (stride,) * 2, (kernel // 2,) * 2, (1, 1), "zeros") and kernel % 2 == 1
    return is_plain and layer.weight.device.type == "cpu" and (stride > 1 or kernel > _FAST_WIDTH)


def _depthwise(layer: nn.Conv2d, features: Tensor) -> Tensor:
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else features.dtype
    output: Tensor = _Depthwise.apply(features.to(dtype), layer.weight.to(dtype), layer.stride[0])
    return output if layer.bias is None else output + layer.bias.to(dtype)[:, None, None]
