"""The plan: every choice that shapes a model, as plain values. Triples run (depth, height, width)."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, TypeAdapter, ValidationError, model_validator

from speckseg.catalogue import LossName, NetworkOption, is_own_network
from speckseg.errors import InputError, unknown_name
from speckseg.planning.tissue import Surround

View = Literal["frames", "tiles", "slices", "slabs", "patches"]
OptimiserName = Literal["muon", "adamw", "adam", "nadam", "sgd"]
ScheduleName = Literal["linear", "constant", "exponential", "polynomial", "cosine"]
WHOLE_VIEWS = ("frames", "slices")
_PLANAR_SETTINGS = ("scales", "first_scale", "degraded_share", "paste_share", "lesion_dice_weight")
Axis = Literal[0, 1, 2]
_Side = Annotated[int, Field(ge=1, le=4096)]
Share = Annotated[float, Field(ge=0, le=1)]


class Plan(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    channels: int = Field(ge=1)
    view: View
    slice_axis: Axis
    """The upright axis (superior, anterior, right) that becomes the depth."""
    slab_offsets: tuple[int, ...] = Field(min_length=1)
    """The slices, counted from the predicted one, that a 2D network sees as channels."""
    spacing: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    """The working voxel, in mm or in a picture's pixels. Frames and slices are resized to the patch instead."""
    patch: tuple[_Side, _Side, _Side]
    windows: tuple[tuple[float, float] | tuple[()], ...]
    """For each channel a fixed (low, high) range, or nothing to standardise each case by itself."""
    normalisation: Literal["tissue", "mean-std"] = "mean-std"
    """How a case is standardised: by its tissue's robust centre and deviation, or as in models before format 5."""
    surround: Surround = "dark"
    crop: bool = False
    """Whether the network sees only the box around the tissue."""
    stray_deviations: PositiveFloat = 100
    """A lone voxel this far from both the tissue's centre and its neighbours is replaced by their median."""
    second_look_zoom: float = Field(1, ge=1, le=4)
    """How much closer a frame's small findings are predicted again. At 1 they are not."""
    second_look_doubt: Share = 1
    """A frame whose findings are more doubtful than this is predicted again, mirrored. At 1 none is."""

    network: str
    encoder: str | None
    pretrained: bool
    network_options: dict[str, NetworkOption] = Field(default_factory=dict)
    eight_bit: bool = False
    """Whether a processor predicts with 8-bit weights in the dense layers."""

    recipe: str = "auto"
    loss: LossName
    output_weights: tuple[Annotated[float, Field(ge=0)], ...] = ()
    """The loss's weight for the prediction and for each side output. Those not listed weigh 1."""
    dice_over: Literal["sample", "batch"]
    entropy_weight: float = Field(1, ge=0)
    """Of the cross-entropy in the loss 'dice-ce'."""
    lesion_dice_weight: float = Field(0, ge=0)
    """Of a further Dice term, taken for each lesion within the area nearest to it."""
    batch_size: int = Field(ge=2, le=4096)
    optimiser: OptimiserName = "adamw"
    schedule: ScheduleName = "linear"
    epochs: Annotated[int, Field(ge=1)] | None = None
    """How long to train if neither a budget nor steps are given."""
    learning_rate: PositiveFloat
    encoder_learning_rate: float = Field(ge=0)
    frozen_stride: int = Field(0, ge=0)
    """The encoder's layers up to this stride keep their weights."""
    weight_decay: float = Field(ge=0)
    clip_value: float = Field(0, ge=0)
    """The bound on each element of the gradient, or 0 for none."""
    scales: tuple[Annotated[float, Field(gt=0, le=4)], ...] = Field((1,), min_length=1)
    """Each batch updates the weights once at each of these sizes."""
    first_scale: float = Field(1, gt=0, le=1)
    """Training starts at this share of the patch's size, and grows to the whole."""
    sampling: Literal["lesions", "epochs"] = "lesions"
    lesion_share: Share
    flip_axes: tuple[Axis, ...]
    rotation_degrees: float = Field(ge=0, le=180)
    zoom: tuple[PositiveFloat, PositiveFloat]
    shift: Share = 0.08
    """How far a patch may hang over the image's edge, as a share of its side."""
    intensity_jitter: Share
    degraded_share: Share = 0
    """The share of patches that are unevenly lit, and that of those that are strongly blurred."""
    paste_share: Share = 0
    """The share of patches that receive a shrunk copy of another's lesion."""

    reasons: dict[str, str] = Field(default_factory=dict)

    @property
    def image_dims(self) -> int:
        return 2 if self.view in ("frames", "tiles") else 3

    @property
    def resizes_whole(self) -> bool:
        return self.view in WHOLE_VIEWS

    @property
    def looks_again(self) -> bool:
        return self.second_look_zoom > 1 or self.second_look_doubt < 1

    @property
    def network_dims(self) -> int:
        return 3 if self.view == "patches" else 2

    @property
    def network_channels(self) -> int:
        return self.channels * len(self.slab_offsets)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.view != "patches" and self.patch[0] != 1:
            raise ValueError(f"the view '{self.view}' needs a patch of depth 1, such as [1, 256, 256]")
        if self.view != "slabs" and self.slab_offsets != (0,):
            raise ValueError("slab_offsets needs the view 'slabs'")
        for name in _PLANAR_SETTINGS if self.view == "patches" else ():
            if getattr(self, name) != Plan.model_fields[name].default:
                raise ValueError(f"{name} needs a 2D network")
        if self.view != "frames" and self.looks_again:
            raise ValueError("second_look_zoom and second_look_doubt need the view 'frames'")
        if self.image_dims == 2 and self.slice_axis:
            raise ValueError("pictures have no slice_axis but 0")
        if len(self.windows) != self.channels:
            raise ValueError(f"windows needs {self.channels} entries, one for each channel")
        if any(window and window[0] >= window[-1] for window in self.windows):
            raise ValueError("a window runs from low to high")
        return self


_CHOICES = (
    *("view", "normalisation", "surround", "network", "recipe"),
    *("loss", "dice_over", "optimiser", "schedule", "sampling"),
)
SETTINGS = tuple(name for name in Plan.model_fields if name not in ("channels", "reasons"))


def read_overrides(config: Path | Mapping[str, Any] | None) -> dict[str, Any]:
    """The plan values that a user fixes, from a TOML file or a mapping, checked."""
    source = f"{config}: " if isinstance(config, Path) else ""
    try:
        given = tomllib.loads(config.read_text(encoding="utf-8-sig")) if isinstance(config, Path) else config or {}
        return dict(_checked(name, value) for name, value in with_plain_keys(given).items())
    except (InputError, OSError, ValueError) as error:
        raise InputError(f"{source}{error}") from None


def with_plain_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """Keys as people type them, in any case and with hyphens, in the one form that the code knows."""
    return {name.lower().replace("-", "_"): value for name, value in table.items()}


def validation_text(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg'].removeprefix('Value error, ')}".removeprefix(": ")


def _checked(name: str, value: object) -> tuple[str, Any]:
    if name not in SETTINGS:
        raise unknown_name("setting", name, SETTINGS)
    if name in _CHOICES and isinstance(value, str) and not is_own_network(value):
        value = value.lower()
    if name in ("patch", "spacing") and isinstance(value, list | tuple) and len(value) == 2:
        value = (1, *value)
    try:
        return name, TypeAdapter(Plan.model_fields[name].rebuild_annotation()).validate_python(value)
    except ValidationError as error:
        raise InputError(f"{name} = {value!r} is not valid: {error.errors()[0]['msg']}.") from None
