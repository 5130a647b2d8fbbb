"""Let the step under way finish, and a checkpoint be written, before Ctrl-C or SIGTERM takes effect."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from speckseg.core import distributed
from speckseg.training.trainer import Callback, Trainer


class Cancelling(Callback):
    def __init__(self) -> None:
        self._received: list[int] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        is_main_thread = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if is_main_thread else ()
        earlier = {number: signal.signal(number, self._note) for number in numbers}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if self._received:  # It came after the last step.
            raise _interruption(self._received[0])

    def after_step(self, trainer: Trainer) -> None:
        (number,) = distributed.highest(max(self._received, default=0))
        if number:
            trainer.interruption = _interruption(int(number))

    def _note(self, number: int, _: object) -> None:
        if number == signal.SIGINT and number in self._received:  # A second Ctrl-C stops at once.
            raise KeyboardInterrupt
        self._received.append(number)


def _interruption(signal_number: int) -> BaseException:
    return KeyboardInterrupt() if signal_number == signal.SIGINT else SystemExit(128 + signal_number)
