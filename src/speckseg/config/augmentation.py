"""How strongly the training patches are changed."""

from typing import Literal

from pydantic import Field, PositiveFloat

from speckseg.config.section import Axis, Section, Share


class AugmentationConfig(Section):
    flip_axes: tuple[Axis, ...]
    rotation_degrees: float = Field(ge=0, le=180)
    zoom: tuple[PositiveFloat, PositiveFloat]
    shift: Share = 0.08
    """How far a patch may hang over the image's edge, as a share of its side."""
    interpolation: Literal["linear", "nearest"] = "linear"
    """Of rotation and zoom."""
    intensity_jitter: Share
    degraded_share: Share = 0
    """The share of patches that are unevenly lit, and that of those that are strongly blurred."""
    scanner_share: Share = 0
    """The share of patches that get another contrast, and that of those with a bias field, resolution or noise."""
    paste_share: Share = 0
    """The share of patches that receive a shrunk copy of another's lesion."""
