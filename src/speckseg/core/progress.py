"""Progress on standard error: a live bar in a terminal, a line now and then in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

log = logging.getLogger("speckseg")
_LOG_INTERVAL_S = 15.0


def clock_text(seconds: float) -> str:
    minutes, rest = divmod(max(0, round(seconds)), 60)
    return f"{minutes}:{rest:02d}"


@contextmanager
def progress(title: str) -> Iterator[Callable[[float, str], None]]:
    """Yield a function that takes the share done and a note. Silent unless the `speckseg` logger shows INFO."""
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        columns = TextColumn(title), BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
        with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2) as bar:
            task = bar.add_task("", total=1)
            yield lambda share, note: bar.update(task, completed=share, description=note)
        return

    logged_at = time.monotonic()

    def log_line(share: float, note: str) -> None:
        nonlocal logged_at
        if time.monotonic() - logged_at >= _LOG_INTERVAL_S:
            logged_at = time.monotonic()
            log.info("%s %3.0f%%  %s", title, 100 * share, note)

    yield log_line


def track[Item](items: Sequence[Item], title: str) -> Iterable[Item]:
    """Iterate over `items` and show the time left."""
    started = time.monotonic()
    with progress(title) as show:
        for done, item in enumerate(items, 1):
            yield item
            left_s = (time.monotonic() - started) * (len(items) - done) / done
            show(done / len(items), f"{done} of {len(items)}, {clock_text(left_s)} left")
