"""Process-wide settings that speed up training, set for its duration only."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import torch

_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4
_GLIBC_DEFAULTS = {_M_TRIM_THRESHOLD: 64 * 2**20, _M_MMAP_MAX: 65536}
# glibc returns each large tensor to the system, which then zeroes its pages again in every step.
_KEEP_FREED_MEMORY = {_M_TRIM_THRESHOLD: 2**31 - 1, _M_MMAP_MAX: 0}


@contextmanager
def fast_process_settings() -> Iterator[None]:
    opencv_threads = cv2.getNumThreads()
    cudnn_benchmark = torch.backends.cudnn.benchmark
    cv2.setNumThreads(1)  # Its pool would fight torch's for the cores.
    torch.backends.cudnn.benchmark = True
    _set_allocator(_KEEP_FREED_MEMORY)
    try:
        yield
    finally:
        _set_allocator(_GLIBC_DEFAULTS)
        cv2.setNumThreads(opencv_threads)
        torch.backends.cudnn.benchmark = cudnn_benchmark


@contextmanager
def releasing_memory() -> Iterator[None]:
    """For work on whole scans within `fast_process_settings`. Their arrays would otherwise pile up in the heap."""
    _set_allocator(_GLIBC_DEFAULTS)
    try:
        yield
    finally:
        _set_allocator(_KEEP_FREED_MEMORY)


def _set_allocator(settings: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        glibc = ctypes.CDLL(None)
        for parameter, value in settings.items():
            glibc.mallopt(parameter, value)
        glibc.malloc_trim(0)
