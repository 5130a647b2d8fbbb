"""How far a training has come. A checkpoint stores this beside the weights."""

from dataclasses import dataclass

from pydantic import BaseModel

from speckseg.training.methods.record import Launch


@dataclass(frozen=True)
class HistoryPoint:
    step: int
    seconds: float
    loss: float
    validation_dice: float | None


@dataclass(frozen=True)
class Doubt:
    """A candidate that the first pass got wrong or was unsure of, on the working grid of a training case."""

    case: int
    click: list[float]
    centre: list[float]
    extent: list[float]


class TrainingState(BaseModel):
    data_digest: str
    batch_size: int
    step: int = 0
    share_done: float = 0
    left_s: float = 0
    """Of the budget."""
    reserve_s: float = 0
    """How much of that is kept for saving, validating and reporting after the last step."""
    history: list[HistoryPoint] = []
    doubts: list[Doubt] = []
    """The latest first."""
    launches: list[Launch] = []
