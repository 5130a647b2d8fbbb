"""Batch the calls of several threads."""

import threading
from concurrent.futures import Future

import numpy as np

from speckseg.core.arrays import Array
from speckseg.model.runtimes.interface import Runtime


class Pooled:
    """Joins the calls that arrive while the runtime is busy into one batch, so that single frames fill a GPU."""

    def __init__(self, runtime: Runtime, most_patches: int) -> None:
        self.batch_size = runtime.batch_size
        self._runtime = runtime
        self._most_patches = most_patches
        self._busy = threading.Lock()
        self._waiting: list[tuple[Array, Future[Array]]] = []

    def __call__(self, patches: Array) -> Array:
        answer = Future[Array]()
        self._waiting.append((patches, answer))
        with self._busy:
            while not answer.done():
                self._run_waiting()
        return answer.result()

    def _run_waiting(self) -> None:
        calls = [self._waiting.pop(0)]
        shape = calls[0][0].shape[1:]
        room = self._most_patches - len(calls[0][0])
        while self._waiting and self._waiting[0][0].shape[1:] == shape and len(self._waiting[0][0]) <= room:
            calls.append(self._waiting.pop(0))
            room -= len(calls[-1][0])
        inputs, answers = zip(*calls, strict=True)
        ends = np.cumsum([len(patches) for patches in inputs])
        try:
            outputs = np.split(self._runtime(np.concatenate(inputs)), ends[:-1])
        except BaseException as error:
            for answer in answers:
                answer.set_exception(error)
        else:
            for answer, logits in zip(answers, outputs, strict=True):
                answer.set_result(logits)
