"""What one run of the trainer needs to know beside the data and the plan."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class RunSettings:
    started_at: float
    """When the command began, on the monotonic clock."""
    budget_s: float | None
    steps: int | None
    """With neither, the plan's epochs set the length."""
    seed: int
    device: str
    encoder_weights: Path | None
    start_from: Path | None
    seen_before: tuple[str, ...]
