"""How far a training has come, by steps or by the clock."""

import time
from typing import Protocol

from speckseg.training.state import TrainingState


class Schedule(Protocol):
    def start(self, state: TrainingState) -> None:
        """Start the clock."""

    def share_done(self, state: TrainingState) -> float:
        """From 0 to 1. It is asked once after each step."""

    def seconds_left(self, state: TrainingState) -> float: ...


class StepSchedule:
    def __init__(self, steps: int) -> None:
        self._steps = steps

    def start(self, state: TrainingState) -> None:
        self._first_step = state.step
        self._started_at = time.monotonic()

    def share_done(self, state: TrainingState) -> float:
        return state.step / self._steps

    def seconds_left(self, state: TrainingState) -> float:
        step_s = (time.monotonic() - self._started_at) / max(1, state.step - self._first_step)
        return step_s * (self._steps - state.step)


class TimedSchedule:
    """Ends the state's `reserve_s` before the deadline. When the reserve changes, the rest stretches to fit."""

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline

    def start(self, state: TrainingState) -> None:
        self._asked_at = time.monotonic()

    def share_done(self, state: TrainingState) -> float:
        ends_at = self._deadline - state.reserve_s
        left_before_s = ends_at - self._asked_at
        self._asked_at = time.monotonic()
        left_s = ends_at - self._asked_at
        return 1 - (1 - state.share_done) * left_s / left_before_s if left_s > 0 else 1

    def seconds_left(self, state: TrainingState) -> float:
        return self._deadline - time.monotonic()
