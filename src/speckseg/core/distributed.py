"""The processes that torchrun starts. Without it there is one, and nothing here loads torch."""

import atexit
import functools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import Any

from speckseg.core.errors import InputError, first_line

_PATIENCE = timedelta(days=30)  # Others wait while one validates or ends a study's run. A lost one shows at once.
_alone = ContextVar("alone", default=False)


def process_count() -> int:
    if _alone.get() or "RANK" not in os.environ:
        return 1
    return int(os.environ.get("WORLD_SIZE", "1"))


def rank() -> int:
    return int(os.environ["RANK"]) if process_count() > 1 else 0


def is_leader() -> bool:
    """The leader is the one that writes."""
    return rank() == 0


def share_of[Item](items: Sequence[Item]) -> Sequence[Item]:
    return items[rank() :: process_count()]


@contextmanager
def alone() -> Iterator[None]:
    """Within the block, this process works as if there were no other."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def highest(*numbers: float) -> list[float]:
    """Each number's highest value over the processes."""
    if process_count() == 1:
        return list(numbers)
    import torch

    values = torch.tensor(numbers, dtype=torch.float64)
    with together() as group:
        group.all_reduce(values, group.ReduceOp.MAX)
    return list(values.tolist())


def barrier() -> None:
    """Wait until every process is here."""
    highest(0)


def gathered(content: Any) -> list[Any]:
    """Every process's `content`, by rank. It travels as JSON, since torch's way is a pickle."""
    if process_count() == 1:
        return [content]
    import torch

    text = json.dumps(content).encode()
    longest = int(highest(len(text))[0])
    padded = torch.frombuffer(bytearray(text.ljust(longest)), dtype=torch.uint8)
    parts = [torch.empty_like(padded) for _ in range(process_count())]
    with together() as group:
        group.all_gather(parts, padded)
    return [json.loads(part.numpy().tobytes()) for part in parts]


def by_leader[Item](work: Callable[[], Item]) -> Item | None:
    """The leader does `work` while the others wait, and they get None. If it fails, all do."""
    if process_count() == 1:
        return work()
    outcome = failure = None
    try:
        outcome = work() if is_leader() else None
    except (InputError, OSError) as error:
        failure = str(error)
    if failure := gathered(failure)[0]:
        raise InputError(failure)
    return outcome


@contextmanager
def together() -> Iterator[Any]:
    """Yield torch.distributed, connected, and put the loss of another process into words."""
    try:
        yield _connected()
    except RuntimeError as error:
        if not any(word in str(error).lower() for word in ("gloo", "nccl", "connection")):
            raise
        raise InputError(
            f"Another process has stopped ({first_line(error)[:120]}). Start all again with --resume."
        ) from error


@functools.cache
def _connected() -> Any:
    import torch
    from torch import distributed

    if not distributed.is_initialized():
        has_nccl = torch.cuda.is_available() and distributed.is_nccl_available()
        distributed.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo", timeout=_PATIENCE)
        atexit.register(distributed.destroy_process_group)
    return distributed
