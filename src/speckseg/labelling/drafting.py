"""Slow work on one thread, so that flipping through cases piles up neither predictions nor memory."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import TYPE_CHECKING

from speckseg.core.errors import InputError

if TYPE_CHECKING:
    from speckseg.labelling.project import Project


class Drafting:
    """What was asked for last is done next, and what still waits is then dropped."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._worker = ThreadPoolExecutor(1)
        self._lock = threading.RLock()
        self._last: Future[None] | None = None
        self._drafts: dict[int, Future[None]] = {}

    def is_ready(self, number: int, wait_s: float | None) -> bool:
        """Whether the case has its newest draft, after waiting for it so long. It raises what the drafting did."""
        if not self._project.open(number).needs_draft:
            return True
        with self._lock:
            if number not in self._drafts or self._drafts[number].cancelled():
                self._drafts[number] = self._submit(lambda: self._project.open(number).make_draft())
            future = self._drafts[number]
        if not wait([future], wait_s).done or future.cancelled():
            return False
        self._drafts.pop(number, None)
        future.result()
        return not self._project.open(number).needs_draft

    def work_ahead(self, number: int) -> None:
        """Get ready for the first click on this case, and then for the case that will be offered next."""

        def prepare() -> None:
            with suppress(InputError, OSError):  # It fails again, with its message, when the person gets there.
                case = self._project.open(number)
                case.prepare_clicks()
                following = self._project.offer(number)
                if following is not None and case.is_small:
                    self._project.open(following).make_draft()
                    self._project.open(following).prepare_clicks()

        self._submit(prepare)

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _submit(self, work: Callable[[], None]) -> Future[None]:
        with self._lock:
            if self._last:
                self._last.cancel()
            self._last = self._worker.submit(work)
            return self._last
