"""What a training did, where its plan does not tell."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Launch:
    """One start of a training. A resumed one has several, which may be on different machines."""

    first_step: int
    hardware: str
    precision: str
    versions: dict[str, str]


@dataclass(frozen=True)
class RunRecord:
    """Of one network's training."""

    steps: int
    seconds: float
    batch_size: int
    """At the end. It falls if memory runs out."""
    parameters: int
    frozen_parameters: int
    learning_rates: frozenset[float]
    """Those that some layer has."""
    launches: tuple[Launch, ...]
