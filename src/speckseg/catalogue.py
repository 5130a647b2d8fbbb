"""The networks by name, with the values that go with each. Planning reads this without loading torch."""

from dataclasses import dataclass
from typing import Literal

from speckseg.errors import unknown_name

LossName = Literal["dice-ce", "soft-dice", "structure"]


@dataclass(frozen=True)
class NetworkEntry:
    encoder: str
    loss: LossName
    learning_rate: float
    encoder_learning_rate: float
    has_3d_form: bool = False


NETWORKS = {
    "speck": NetworkEntry("efficientnet_b0.ra_in1k", "dice-ce", 3e-3, 1e-3, has_3d_form=True),
    "cfanet": NetworkEntry("resnet34.tv_in1k", "soft-dice", 1e-3, 2e-4),
    "caranet": NetworkEntry("res2net101d.in1k", "structure", 2e-3, 5e-4),
}


def network_entry(name: str) -> NetworkEntry:
    if name not in NETWORKS:
        raise unknown_name("network", name, NETWORKS)
    return NETWORKS[name]
