"""Messages and progress on standard error, which leaves standard output to results."""

import io
import logging
import re
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

LOG_INTERVAL_S = 15
LOG_STEPS = 10  # the most lines for one piece of work, but for one that shows life after a long silence
LONGEST_SILENCE_S = 300
# All but the line break and the tab, and the marks that turn the direction of text round.
CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")

# Markup is off because messages quote users' text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that a name from a file cannot steer the terminal."""
    return CONTROL_CHARACTERS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class PrintableOutput(io.TextIOBase):
    """A stream that passes on what is `printable`."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        self.stream.write(printable(text))
        return len(text)

    def isatty(self) -> bool:
        return self.stream.isatty()

    def flush(self) -> None:
        if not self.stream.closed:
            self.stream.flush()


def say(message: str) -> None:
    if _is_log():
        now = datetime.now().astimezone().isoformat(timespec="milliseconds")
        message = textwrap.indent(message, f"{now} ")
    console.print(printable(message))


class _SayingHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{record.levelname.capitalize()}: {self.format(record)}")


def _is_log() -> bool:
    return any(isinstance(handler, _SayingHandler) for handler in logging.root.handlers)


@contextmanager
def as_log() -> Iterator[None]:
    """Within this block each line starts with the time, also those of libraries' warnings."""
    handler = _SayingHandler(logging.WARNING)
    if not _is_log():
        logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar on a terminal, or an occasional line in a log."""
    if console.file.isatty() and not console.is_dumb_terminal:  # rich takes FORCE_COLOR for a terminal
        name = TextColumn("{task.description}", markup=False)
        columns = name, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
        with Progress(*columns, console=console, transient=True) as bar:
            task = bar.add_task(printable(label), total=total)
            yield lambda count: bar.advance(task, count)
        return

    done, logged, logged_at = 0, 0, time.monotonic()

    def advance(count: int) -> None:
        nonlocal done, logged, logged_at
        done += count
        wait_s = LOG_INTERVAL_S if (done - logged) * LOG_STEPS >= total else LONGEST_SILENCE_S
        if logged < done < total and time.monotonic() - logged_at >= wait_s:
            say(f"{label}: {done:,} of {total:,}")
            logged, logged_at = done, time.monotonic()

    yield advance
