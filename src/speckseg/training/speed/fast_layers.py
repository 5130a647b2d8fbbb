"""Faster backward passes on the CPU, for the layers that EfficientNet and its kin spend their time in.

For depthwise convolutions, oneDNN has fast kernels only for a stride of 1 (the input's gradient) and for kernels up
to 3 wide (the weight's). Elsewhere it is 10 to 20 times slower, so both gradients are restated in the fast forms.
"""

import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from timm.models._efficientnet_blocks import SqueezeExcite
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight

_FAST_WIDTH = 3


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(features, weight)
        ctx.stride = stride
        return functional.conv2d(features, weight, None, stride, weight.shape[-1] // 2, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        features, weight = ctx.saved_tensors
        stride, kernel, channels = ctx.stride, weight.shape[-1], len(weight)
        spread = gradient = gradient.contiguous(memory_format=torch.channels_last)
        if stride > 1:
            spread = torch.zeros_like(features)
            spread[:, :, ::stride, ::stride] = gradient
        to_features = functional.conv2d(spread, weight.flip(2, 3), None, 1, kernel // 2, groups=channels)
        if kernel <= _FAST_WIDTH:
            return (
                to_features,
                conv2d_weight(features, weight.shape, gradient, stride, kernel // 2, 1, channels),
                None,
            )
        padded, strips = functional.pad(features, [kernel // 2] * 4), []
        for start in range(0, kernel, _FAST_WIDTH):
            width = min(_FAST_WIDTH, kernel - start)
            shifted = padded[..., start : start + features.shape[-1] + width - 1]
            shifted = shifted.contiguous(memory_format=torch.channels_last)
            strips.append(conv2d_weight(shifted, (channels, 1, kernel, width), gradient, stride, 0, 1, channels))
        return to_features, torch.cat(strips, 3), None


@contextmanager
def fast_layers(network: nn.Module) -> Iterator[None]:
    """Within the block, the network's slow layers compute the same values in a faster way."""
    layers: dict[nn.Module, Callable[[Any, Tensor], Tensor]] = {}
    for layer in network.modules():
        if _is_slow_depthwise(layer):
            layers[layer] = _depthwise
        elif type(layer) is SqueezeExcite:
            layers[layer] = _squeeze_excite
    for layer, forward in layers.items():
        layer.forward = types.MethodType(forward, layer)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def _is_slow_depthwise(layer: nn.Module) -> bool:
    if type(layer) is not nn.Conv2d or not 1 < layer.groups == layer.in_channels == layer.out_channels:
        return False
    kernel, stride = layer.kernel_size[0], layer.stride[0]
    geometry = (layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.padding_mode)
    is_plain = geometry == ((kernel,) * 2, (stride,) * 2, (kernel // 2,) * 2, (1, 1), "zeros") and kernel % 2 == 1
    return is_plain and layer.weight.device.type == "cpu" and (stride > 1 or kernel > _FAST_WIDTH)


def _squeeze_excite(layer: SqueezeExcite, features: Tensor) -> Tensor:
    # The gradient of a mean is a full tensor in the wrong layout, and that of a sum is a view.
    means = features.sum((2, 3), keepdim=True) / (features.shape[2] * features.shape[3])
    gates: Tensor = layer.gate(layer.conv_expand(layer.act1(layer.conv_reduce(means))))
    return features * gates


def _depthwise(layer: nn.Conv2d, features: Tensor) -> Tensor:
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else features.dtype
    output: Tensor = _Depthwise.apply(features.to(dtype), layer.weight.to(dtype), layer.stride[0])
    return output if layer.bias is None else output + layer.bias.to(dtype)[:, None, None]
