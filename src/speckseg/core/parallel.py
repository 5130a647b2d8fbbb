"""Work on many cases at once. Threads suffice, since decoding and array work release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from speckseg.core.errors import InputError

# Each worker may hold a whole scan, so memory bounds their number.
_MAX_WORKERS = 8


def cpu_count() -> int:
    return os.process_cpu_count() or 1


def ordered_map[Item, Outcome](
    work: Callable[[Item], Outcome], items: Iterable[Item], workers: int = 0
) -> Iterator[Outcome]:
    """Like `map`, but runs a few items ahead of the consumer."""
    workers = workers or min(cpu_count(), _MAX_WORKERS)
    pending: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def successes[Item, Outcome](
    work: Callable[[Item], Outcome], items: Iterable[Item], problems: list[str], workers: int = 0
) -> Iterator[tuple[Item, Outcome]]:
    """Yield each item with its outcome. An item with faulty input adds to `problems` and stops no other."""

    def attempt(item: Item) -> tuple[Item, Outcome] | InputError:
        try:
            return item, work(item)
        except InputError as error:
            return error

    for attempted in ordered_map(attempt, items, workers):
        if isinstance(attempted, InputError):
            problems.append(str(attempted))
        else:
            yield attempted
