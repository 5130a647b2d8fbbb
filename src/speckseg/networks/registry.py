"""Build a network by name."""

from collections.abc import Callable
from pathlib import Path

from torch import nn

from speckseg.catalogue import NetworkOption, is_own_network, network_entry, network_options
from speckseg.errors import InputError
from speckseg.networks.attention_unet import AttentionUNet
from speckseg.networks.caranet import CaraNet
from speckseg.networks.ccbanet import CCBANet
from speckseg.networks.cfanet import CFANet
from speckseg.networks.ds_transunet import DSTransUNet
from speckseg.networks.encoder import EncoderSource
from speckseg.networks.own import own_network
from speckseg.networks.pranet import PraNet
from speckseg.networks.pretrained_unet import PretrainedUNet
from speckseg.networks.resunet import ResUNet
from speckseg.networks.resunet_plus_plus import ResUNetPlusPlus
from speckseg.networks.sfa import SFA
from speckseg.networks.smaat_unet import SmaAtUNet
from speckseg.networks.speck import Speck
from speckseg.networks.speck3d import Speck3d
from speckseg.networks.transunet import TransUNet
from speckseg.networks.transunet_light import LightTransUNet
from speckseg.networks.unet import UNet
from speckseg.networks.unet_plus_plus import UNetPlusPlus

# Each takes its encoder's source, or the count of input channels if it has no encoder; then the classes and options.
_CLASSES: dict[str, Callable[..., nn.Module]] = {
    "speck": Speck,
    "cfanet": CFANet,
    "caranet": CaraNet,
    "unet": UNet,
    "unet++": UNetPlusPlus,
    "attention-unet": AttentionUNet,
    "resunet": ResUNet,
    "resunet++": ResUNetPlusPlus,
    "smaat-unet": SmaAtUNet,
    "transunet": TransUNet,
    "transunet-light": LightTransUNet,
    "ds-transunet": DSTransUNet,
    "pranet": PraNet,
    "ccbanet": CCBANet,
    "sfa": SFA,
    "unet-resnet34": PretrainedUNet,
}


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
    """`encoder` is a timm name, and `encoder_weights` a safetensors file to use in place of a download.

    `dims=3` gives speck's 3D form, which starts from scratch. `options` are the network's own, such as `cff=False`.
    """
    entry, options = network_entry(name), network_options(name, options)
    if (encoder or encoder_weights) and (dims == 3 or not entry.encoder):
        raise InputError(f"{name}{' in 3D' * (dims == 3)} takes no encoder.")
    if is_own_network(name):
        return own_network(name, in_channels, classes, options)
    if dims == 3 and entry.has_3d_form:
        return Speck3d(in_channels, classes)
    if dims != 2:
        raise InputError("Only speck has a 3D form.")
    if not entry.encoder:
        return _CLASSES[name](in_channels, classes, **options)
    weights = Path(encoder_weights) if encoder_weights else None
    return _CLASSES[name](EncoderSource(encoder or entry.encoder, in_channels, pretrained, weights), classes, **options)
