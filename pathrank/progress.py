"""Messages and progress on standard error, which leaves standard output to results."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

LOG_INTERVAL_S = 15

# Markup is off because messages quote users' text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar on a terminal, or an occasional line in a log."""
    if console.is_terminal:
        columns = TextColumn(label, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
        with Progress(*columns, console=console, transient=True) as bar:
            task = bar.add_task(label, total=total)
            yield lambda count: bar.advance(task, count)
        return

    done, logged_at = 0, time.monotonic()

    def advance(count: int) -> None:
        nonlocal done, logged_at
        done += count
        if time.monotonic() - logged_at >= LOG_INTERVAL_S:
            say(f"{label}: {done:,} of {total:,}")
            logged_at = time.monotonic()

    yield advance
