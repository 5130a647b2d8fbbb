"""The close-up stage, which looks at one candidate or one click at a time."""

from pydantic import Field

from speckseg.config.section import Section, Share, Side


class CloseUpConfig(Section):
    enabled: bool = Field(False, alias="close_up")
    patch: tuple[Side, Side, Side] = Field((1, 128, 128), alias="close_up_patch")
    max_zoom: float = Field(1, ge=1, le=8, alias="close_up_zoom")
    """How many times finer than the working grid a small lesion is shown."""
    share: float = Field(0.5, gt=0, le=4, alias="close_up_share")
    """How many close-ups a training step holds for each patch of the first pass."""
    weight: Share = Field(0.5, alias="close_up_weight")
    """Its say in a prediction, against the first pass's. At 0 it serves only `outline`."""
    outline_weight: Share | None = Field(None, alias="close_up_outline_weight")
    """Its say in a lesion's edge, if that is not the same."""
    mirrors: bool = Field(False, alias="close_up_mirrors")
    """Whether a candidate is shown mirrored along the plan's `flip_axes`, so that the two stages err differently."""
    sure_score: Share = Field(1, alias="close_up_sure_score")
    """A candidate is spared its look if the first pass scores it higher, and the look would be no closer."""

    @property
    def edge_weight(self) -> float:
        return self.weight if self.outline_weight is None else self.outline_weight
