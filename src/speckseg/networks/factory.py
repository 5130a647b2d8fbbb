"""Build a network by name."""

import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from speckseg.config.network import NetworkOption, is_custom_network
from speckseg.core.errors import InputError
from speckseg.networks.registry import names_with_form, network_options, network_spec

if TYPE_CHECKING:
    from torch import nn


def create(
    name: str = "speck",
    in_channels: int = 3,
    classes: int = 1,
    *,
    encoder: str | None = None,
    pretrained: bool = True,
    encoder_weights: str | Path | None = None,
    dims: int = 2,
    **options: NetworkOption,
) -> nn.Module:
    """Build a network as a plain torch module.

    Args:
        name: One that `speckseg networks` lists, or a custom network as module:callable.
        in_channels: The count of input channels.
        classes: The count of classes, without the background.
        encoder: A timm name, in place of the network's default.
        pretrained: Whether the encoder starts from its published weights.
        encoder_weights: A safetensors file to use in place of a download.
        dims: 3 gives the network's 3D form, which starts from scratch.
        **options: The network's options, such as `cff=False`.

    Raises:
        InputError: If a name or an option is unknown, the network has no such form, or its weights cannot be had.
    """
    # Planning imports this package, and must not wait for torch.
    from speckseg.networks.custom import custom_network
    from speckseg.networks.encoder import EncoderSource

    spec = network_spec(name)
    options = network_options(name, options)
    if (encoder or encoder_weights) and (dims == 3 or not spec.encoder):
        raise InputError(f"{name} in 3D takes no encoder." if dims == 3 else f"{name} takes no encoder.")
    if is_custom_network(name):
        return custom_network(name, in_channels, classes, options)
    if dims not in spec.builders:
        raise InputError(f"{name} has no {dims}D form. For 3D, use {names_with_form(3)}.")
    build: Callable[..., nn.Module] = pkgutil.resolve_name(f"{__package__}.{spec.builders[dims]}")
    if dims == 3:
        options = {option: value for option, value in options.items() if option not in spec.ignored_in_3d}
    if dims == 3 or not spec.encoder:
        return build(in_channels, classes, **options)
    weights = Path(encoder_weights) if encoder_weights else None
    return build(EncoderSource(encoder or spec.encoder, in_channels, pretrained, weights), classes, **options)
