"""What the network sees of an image."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from speckseg.config.section import Axis, Section, Side

View = Literal["frames", "tiles", "slices", "slabs", "patches"]
Surround = Literal["dark", "blank", "none"]
"""What lies around the tissue: padding and whatever is dark, padding alone, or nothing."""
WHOLE_VIEWS = ("frames", "slices")
SIDE_STEPS = {2: 32, 3: 8}
"""By speck's dimensions: the multiple of which it takes sides without padding them."""
_Ratio = Annotated[float, Field(ge=1, le=100)]


class PreprocessingConfig(Section):
    channels: int = Field(ge=1)
    view: View
    slice_axis: Axis
    """The upright axis (superior, anterior, right) that becomes the depth."""
    slab_offsets: tuple[int, ...] = Field(min_length=1)
    """The slices, counted from the predicted one, that a 2D network sees as channels."""
    spacing: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    """The working voxel, in mm or in pixels. Frames and slices are resized to the patch instead."""
    spacing_tolerance: tuple[_Ratio, _Ratio, _Ratio] = (1, 1, 1)
    """A case keeps its own spacing if that is within this factor of the plan's, and is otherwise brought that near."""
    patch: tuple[Side, Side, Side]
    tile_growth: float = Field(1, ge=1, le=8)
    """In prediction, a tile may be this many times as wide as the patch."""
    windows: tuple[tuple[float, float] | tuple[()], ...]
    """For each channel a fixed (low, high) range, or nothing to standardise each case by itself."""
    normalisation: Literal["tissue", "mean-std"] = "mean-std"
    """How a case is standardised: by its tissue's robust centre and deviation, or by its plain mean and deviation."""
    surround: Surround = "dark"
    crop: bool = False
    """Whether the network sees only the box around the tissue."""
    stray_deviations: PositiveFloat = 100
    """A lone voxel this far from both the tissue's centre and its neighbours is replaced by their median."""

    @property
    def image_dims(self) -> int:
        return 2 if self.view in ("frames", "tiles") else 3

    @property
    def resizes_whole(self) -> bool:
        return self.view in WHOLE_VIEWS

    @property
    def network_dims(self) -> int:
        return 3 if self.view == "patches" else 2

    @property
    def network_channels(self) -> int:
        return self.channels * len(self.slab_offsets)

    @property
    def network_sides(self) -> tuple[int, ...]:
        """The patch, without its depth if the network is 2D."""
        return self.patch[-self.network_dims :]
