"""Batch the calls of several threads."""

import threading
from concurrent.futures import Future

import numpy as np

from speckseg.core.arrays import Array
from speckseg.model.runtimes.interface import Runtime


class Pooled:
    """Joins the calls that arrive while the runtime is busy into one batch, so that single frames fill a GPU."""

    def __init__(self, runtime: Runtime) -> None:
        self.batch_size, self._runtime, self._busy = runtime.batch_size, runtime, threading.Lock()
        self._waiting: list[tuple[Array, Future[Array]]] = []

    def __call__(self, patches: Array) -> Array:
        self._waiting.append((patches, answer := Future[Array]()))
        with self._busy:
            if not answer.done():
                inputs, answers = zip(*(self._waiting.pop(0) for _ in range(len(self._waiting))), strict=True)
                try:
                    parts = np.split(self._runtime(np.concatenate(inputs)), np.cumsum(list(map(len, inputs)))[:-1])
                    for each, part in zip(answers, parts, strict=True):
                        each.set_result(part)
                except BaseException as error:
                    for each in answers:
                        each.set_exception(error)
        return answer.result()
