"""How the network learns."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from speckseg.config.section import Section, Share

LossName = Literal["dice-ce", "soft-dice", "structure", "structure-plain-ce", "area-boundary"]
OptimiserName = Literal["muon", "adamw", "adam", "nadam", "sgd"]
ScheduleName = Literal["linear", "constant", "exponential", "polynomial", "cosine"]


class TrainingConfig(Section):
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
