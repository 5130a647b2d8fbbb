"""Which network is trained."""

from typing import Annotated, Literal

from pydantic import Field

from speckseg.config.section import Section

type NetworkOption = bool | int | float | str


class NetworkConfig(Section):
    name: str = Field(alias="network")
    encoder: str | None
    pretrained: bool
    options: dict[str, NetworkOption] = Field(default_factory=dict, alias="network_options")
    threshold_prior: tuple[tuple[Annotated[int, Field(ge=0)], float, Literal[-1, 1]] | tuple[()], ...] = ()
    """For each class, nothing or the threshold that speck starts as: its channel, its level, and 1 for "above"."""
    eight_bit: bool = False
    """Whether a CPU predicts with 8-bit weights in the dense layers."""

    @property
    def is_custom(self) -> bool:
        return is_custom_network(self.name)


def is_custom_network(name: str) -> bool:
    """Whether the name is a user's module:callable."""
    return ":" in name
