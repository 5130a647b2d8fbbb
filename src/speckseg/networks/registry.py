"""Every network, with its builders and default values. Reading this loads no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from speckseg.config.network import NetworkOption, is_custom_network
from speckseg.config.training import LossName
from speckseg.core.errors import InputError, unknown_name

_MAX_NUMBER_OPTION = 1024
_RESNET34 = "resnet34.tv_in1k"


@dataclass(frozen=True, kw_only=True)
class NetworkSpec:
    builders: Mapping[int, str]
    """For each number of dimensions, module:class within this package.

    The class takes an `EncoderSource` if it has an encoder, and otherwise the count of input channels. The count of
    classes and the options follow. A 3D form takes no encoder.
    """
    paper_recipe: str | None = None
    encoder: str | None = None
    loss: LossName = "dice-ce"
    learning_rate: float = 1e-3
    encoder_learning_rate: float = 2e-4
    options: Mapping[str, NetworkOption] = field(default_factory=dict)
    """With their defaults."""
    ignored_in_3d: tuple[str, ...] = ()
    """Options that stored plans hold, but that the 3D form does not take."""
    output_weights: tuple[float, ...] = ()


NETWORKS = {
    "speck": NetworkSpec(
        builders={2: "speck:Speck", 3: "speck3d:Speck3d"},
        encoder="efficientnet_b0.ra_in1k",
        learning_rate=3e-3,
        encoder_learning_rate=1e-3,
        options={"coarse_head": False, "detail_head": False},
        ignored_in_3d=("coarse_head", "detail_head"),
    ),
    "cfanet": NetworkSpec(
        builders={2: "cfanet:CFANet"},
        paper_recipe="cfanet",
        encoder=_RESNET34,
        loss="soft-dice",
        options={"cff": True, "ecsa": True},
    ),
    "caranet": NetworkSpec(
        builders={2: "caranet:CaraNet", 3: "caranet3d:CaraNet3d"},
        paper_recipe="caranet",
        encoder="res2net101d.in1k",
        loss="structure",
        learning_rate=2e-3,
        encoder_learning_rate=5e-4,
        options={"cfp": True, "ara": True, "dilation": 8, "asymmetric": False, "width_twice": False},
    ),
    "unet": NetworkSpec(builders={2: "unet:UNet"}, paper_recipe="cfanet"),
    "unet++": NetworkSpec(builders={2: "unet_plus_plus:UNetPlusPlus"}, paper_recipe="cfanet"),
    "attention-unet": NetworkSpec(builders={2: "attention_unet:AttentionUNet"}, paper_recipe="cfanet"),
    "resunet": NetworkSpec(builders={2: "resunet:ResUNet"}, paper_recipe="cfanet"),
    "resunet++": NetworkSpec(builders={2: "resunet_plus_plus:ResUNetPlusPlus"}, paper_recipe="resunet++"),
    "smaat-unet": NetworkSpec(builders={2: "smaat_unet:SmaAtUNet"}, paper_recipe="cfanet"),
    "transunet": NetworkSpec(
        builders={2: "transunet:TransUNet"},
        paper_recipe="transunet",
        encoder="vit_base_r50_s16_224.orig_in21k",
        encoder_learning_rate=5e-5,
    ),
    "transunet-light": NetworkSpec(
        builders={2: "transunet_light:LightTransUNet"}, paper_recipe="cfanet", learning_rate=3e-4
    ),
    "ds-transunet": NetworkSpec(
        builders={2: "ds_transunet:DSTransUNet"},
        paper_recipe="ds-transunet",
        encoder="swin_base_patch4_window7_224.ms_in22k",
        loss="structure",
        learning_rate=3e-4,
        encoder_learning_rate=5e-5,
        options={"coarse_encoder": "swin_tiny_patch4_window7_224.ms_in1k"},
        output_weights=(0.6, 0.2, 0.2),
    ),
    "pranet": NetworkSpec(
        builders={2: "pranet:PraNet"},
        paper_recipe="pranet",
        encoder="res2net50d.in1k",
        loss="structure",
        learning_rate=2e-3,
        encoder_learning_rate=5e-4,
    ),
    "ccbanet": NetworkSpec(builders={2: "ccbanet:CCBANet"}, paper_recipe="ccbanet", encoder=_RESNET34),
    "sfa": NetworkSpec(builders={2: "sfa:SFA"}, paper_recipe="sfa", loss="area-boundary"),
    "unet-resnet34": NetworkSpec(
        builders={2: "pretrained_unet:PretrainedUNet"}, paper_recipe="caranet", encoder=_RESNET34
    ),
}


def network_spec(name: str) -> NetworkSpec:
    """A custom network has the general defaults, and no builder here."""
    if is_custom_network(name):
        return NetworkSpec(builders={})
    if name not in NETWORKS:
        raise unknown_name("network", name, NETWORKS)
    return NETWORKS[name]


def names_with_form(dims: int) -> str:
    return " or ".join(name for name, spec in NETWORKS.items() if dims in spec.builders)


def network_options(network: str, given: Mapping[str, NetworkOption]) -> dict[str, NetworkOption]:
    """The network's defaults with the given values in their place. A custom network takes any."""
    if is_custom_network(network):
        return dict(given)
    defaults = network_spec(network).options
    for name, value in given.items():
        if not defaults:
            raise InputError(f"The network {network} has no options. Remove '{name}'.")
        if name not in defaults:
            raise unknown_name(f"{network} option", name, defaults)
        if type(value) is not type(defaults[name]) or (isinstance(value, int) and not 0 <= value <= _MAX_NUMBER_OPTION):
            raise InputError(f"{name} = {value!r} is not valid for {network}, where the default is {defaults[name]!r}.")
    return {**defaults, **given}
