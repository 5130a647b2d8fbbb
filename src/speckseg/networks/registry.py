"""Build a network by name."""

from collections.abc import Callable
from pathlib import Path

from torch import nn

from speckseg.catalogue import network_entry
from speckseg.errors import InputError
from speckseg.networks.caranet import CaraNet
from speckseg.networks.cfanet import CFANet
from speckseg.networks.encoder import EncoderSource
from speckseg.networks.speck import Speck
from speckseg.networks.speck3d import Speck3d

_CLASSES: dict[str, Callable[[EncoderSource, int], nn.Module]] = {"speck": Speck, "cfanet": CFANet, "caranet": CaraNet}


def create(
    name: str = "speck",
    in_channels: int = 3,
    classes: int = 1,
    *,
    encoder: str | None = None,
    pretrained: bool = True,
    encoder_weights: str | Path | None = None,
    dims: int = 2,
) -> nn.Module:
    """`encoder` is a timm name, and `encoder_weights` a safetensors file to use in place of a download.

    `dims=3` gives speck's 3D form, which has no encoder to choose and starts from scratch.
    """
    entry = network_entry(name)
    if dims == 3 and entry.has_3d_form and not encoder and not encoder_weights:
        return Speck3d(in_channels, classes)
    if dims != 2:
        raise InputError("Only speck has a 3D form, and that takes no encoder.")
    weights = Path(encoder_weights) if encoder_weights else None
    return _CLASSES[name](EncoderSource(encoder or entry.encoder, in_channels, pretrained, weights), classes)
