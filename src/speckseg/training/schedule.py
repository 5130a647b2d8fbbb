"""How far training has come, by steps or by the clock, and the learning rate and size that follow from it."""

import math
import time
from dataclasses import dataclass
from typing import Protocol

from speckseg.planning.plan import Plan

_WARM_UP_SHARE = 0.04
_GROWING_SHARE = 0.8
_DECAY_AN_EPOCH = 0.95
_USUAL_EPOCHS = 150


class Schedule(Protocol):
    reserve_s: float

    def share_done(self, step: int) -> float:
        """From 0 to 1, once `step` steps are taken. The first call starts the clock."""

    def seconds_left(self, step: int) -> float: ...


@dataclass
class StepSchedule:
    steps: int
    reserve_s: float = 0
    _start: tuple[int, float] | None = None

    def share_done(self, step: int) -> float:
        self._start = self._start or (step, time.monotonic())
        return step / self.steps

    def seconds_left(self, step: int) -> float:
        first_step, started_at = self._start or (step, time.monotonic())
        return (time.monotonic() - started_at) * (self.steps - step) / max(1, step - first_step)


@dataclass
class TimedSchedule:
    """Ends `reserve_s` before the deadline. When the reserve changes, the rest of the schedule stretches to fit."""

    deadline: float
    reserve_s: float
    share: float = 0
    _seen_at: float | None = None

    def share_done(self, step: int) -> float:
        now, end = time.monotonic(), self.deadline - self.reserve_s
        if self._seen_at is not None:
            self.share = 1 if now >= end else 1 - (1 - self.share) * (end - now) / (end - self._seen_at)
        self._seen_at = now
        return self.share

    def seconds_left(self, step: int) -> float:
        return self.deadline - time.monotonic()


def size_factor(share_done: float, plan: Plan) -> float:
    return min(1, plan.first_scale + (1 - plan.first_scale) * share_done / _GROWING_SHARE)


def rate_factor(share_done: float, plan: Plan) -> float:
    """A run that a budget cuts short still passes through the whole curve."""
    match plan.schedule:
        case "linear":  # After a short warm-up.
            return min(0.05 + share_done / _WARM_UP_SHARE, (1 - share_done) / (1 - _WARM_UP_SHARE), 1)
        case "constant":
            return 1
        case "exponential":
            return _DECAY_AN_EPOCH ** int(share_done * (plan.epochs or _USUAL_EPOCHS))
        case "polynomial":
            return math.pow(1 - share_done, 0.9)
        case "cosine":
            return (1 + math.cos(math.pi * share_done)) / 2
