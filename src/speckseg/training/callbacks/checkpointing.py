"""Write a checkpoint as often as that costs next to nothing, and before the training is interrupted."""

import time
from pathlib import Path

from speckseg.core import distributed
from speckseg.core.progress import log
from speckseg.training.checkpoint import save_checkpoint
from speckseg.training.trainer import Callback, Trainer

_SHORTEST_INTERVAL_S = 2.0
_LONGEST_INTERVAL_S = 25.0
_CHEAP_TIME_SHARE = 0.005
_MAX_TIME_SHARE = 0.02


class Checkpointing(Callback):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._due_at = time.monotonic() + _SHORTEST_INTERVAL_S

    def after_step(self, trainer: Trainer) -> None:
        # The last step is kept too, unless the run is so short that repeating it costs less.
        keeps_last_step = trainer.state.share_done >= 1 and self._path.exists()
        is_due = time.monotonic() >= self._due_at or trainer.interruption or keeps_last_step
        if is_due and distributed.is_leader():
            trainer.record_history()
            trainer.require_finite_weights()
            self._save(trainer)

    def _save(self, trainer: Trainer) -> None:
        started_at = time.monotonic()
        try:
            save_checkpoint(self._path, trainer.learner.network, trainer.learner.optimiser, trainer.state)
        except OSError as error:
            log.warning(
                "%s cannot be written (%s). Any earlier checkpoint stays. Free some space.", self._path, error.strerror
            )
        cost_s = time.monotonic() - started_at
        cheap_interval_s = min(cost_s / _CHEAP_TIME_SHARE, _LONGEST_INTERVAL_S)
        self._due_at = time.monotonic() + max(_SHORTEST_INTERVAL_S, cheap_interval_s, cost_s / _MAX_TIME_SHARE)
