"""Process-wide settings that speed up training, set for its duration only."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import torch

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_GLIBC_DEFAULTS = {_M_TRIM_THRESHOLD: 64 * 2**20, _M_MMAP_MAX: 65536}


@contextmanager
def fast_process_settings() -> Iterator[None]:
    opencv_threads, cudnn_benchmark = cv2.getNumThreads(), torch.backends.cudnn.benchmark
    cv2.setNumThreads(1)  # Its pool would fight torch's for the cores.
    torch.backends.cudnn.benchmark = True
    # glibc returns each large tensor to the system, which then zeroes its pages again in every step.
    _set_allocator({_M_TRIM_THRESHOLD: 2**31 - 1, _M_MMAP_MAX: 0})
    try:
        yield
    finally:
        _set_allocator(_GLIBC_DEFAULTS)
        cv2.setNumThreads(opencv_threads)
        torch.backends.cudnn.benchmark = cudnn_benchmark


def _set_allocator(settings: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for parameter, value in settings.items():
            ctypes.CDLL(None).mallopt(parameter, value)
