"""The networks by name, with the values that go with each. Planning reads this without loading torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from speckseg.errors import InputError, unknown_name

LossName = Literal["dice-ce", "soft-dice", "structure", "structure-plain-ce", "area-boundary"]
NetworkOption: TypeAlias = bool | int | float | str

_MAX_NUMBER_OPTION = 1024


@dataclass(frozen=True)
class NetworkEntry:
    paper_recipe: str | None
    encoder: str | None = None
    loss: LossName = "dice-ce"
    learning_rate: float = 1e-3
    encoder_learning_rate: float = 2e-4
    options: Mapping[str, NetworkOption] = field(default_factory=dict)
    """The network's own settings, with their defaults."""
    output_weights: tuple[float, ...] = ()
    has_3d_form: bool = False


_RESNET34 = "resnet34.tv_in1k"
_CARANET_OPTIONS = {"cfp": True, "ara": True, "dilation": 8, "asymmetric": False, "width_twice": False}

NETWORKS = {
    "speck": NetworkEntry(
        None, "efficientnet_b0.ra_in1k", "dice-ce", 3e-3, 1e-3, {"coarse_head": False}, has_3d_form=True
    ),
    "cfanet": NetworkEntry("cfanet", _RESNET34, "soft-dice", options={"cff": True, "ecsa": True}),
    "caranet": NetworkEntry("caranet", "res2net101d.in1k", "structure", 2e-3, 5e-4, _CARANET_OPTIONS),
    "unet": NetworkEntry("cfanet"),
    "unet++": NetworkEntry("cfanet"),
    "attention-unet": NetworkEntry("cfanet"),
    "resunet": NetworkEntry("cfanet"),
    "resunet++": NetworkEntry("resunet++"),
    "smaat-unet": NetworkEntry("cfanet"),
    "transunet": NetworkEntry("transunet", "vit_base_r50_s16_224.orig_in21k", encoder_learning_rate=5e-5),
    "transunet-light": NetworkEntry("cfanet", learning_rate=3e-4),
    "ds-transunet": NetworkEntry(
        "ds-transunet",
        "swin_base_patch4_window7_224.ms_in22k",
        "structure",
        learning_rate=3e-4,
        encoder_learning_rate=5e-5,
        options={"coarse_encoder": "swin_tiny_patch4_window7_224.ms_in1k"},
        output_weights=(0.6, 0.2, 0.2),
    ),
    "pranet": NetworkEntry("pranet", "res2net50d.in1k", "structure", 2e-3, 5e-4),
    "ccbanet": NetworkEntry("ccbanet", _RESNET34),
    "sfa": NetworkEntry("sfa", loss="area-boundary"),
    "unet-resnet34": NetworkEntry("caranet", _RESNET34),
}


def is_own_network(name: str) -> bool:
    return ":" in name


def network_entry(name: str) -> NetworkEntry:
    if is_own_network(name):
        return NetworkEntry(None)
    if name not in NETWORKS:
        raise unknown_name("network", name, NETWORKS)
    return NETWORKS[name]


def network_options(network: str, given: Mapping[str, NetworkOption]) -> dict[str, NetworkOption]:
    """The network's defaults with the given values in their place. A user's own network takes any."""
    defaults = network_entry(network).options
    for name, value in () if is_own_network(network) else given.items():
        if not defaults:
            raise InputError(f"The network {network} has no options. Remove '{name}'.")
        if name not in defaults:
            raise unknown_name(f"{network} option", name, defaults)
        if type(value) is not type(defaults[name]) or (isinstance(value, int) and not 0 <= value <= _MAX_NUMBER_OPTION):
            raise InputError(f"{name} = {value!r} is not valid for {network}, where the default is {defaults[name]!r}.")
    return {**defaults, **given}
