"""Show the step, the loss and the time left."""

from collections.abc import Iterator
from contextlib import contextmanager

from speckseg.core.progress import clock_text, progress
from speckseg.training.trainer import Callback, Trainer


class Progress(Callback):
    @contextmanager
    def running(self) -> Iterator[None]:
        with progress("Training") as self._show:
            yield

    def after_step(self, trainer: Trainer) -> None:
        state = trainer.state
        loss = f"loss {state.history[-1].loss:.3f}, " if state.history else ""
        self._show(state.share_done, f"step {state.step}, {loss}{clock_text(state.left_s)} left")
