"""A private folder for fixes that does not outlast the process, however that ends."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PREFIX = "pathrank-sort-"
# Its input ends when this process does.
JANITOR = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix=PREFIX))
    janitor = [sys.executable, "-I", "-S", "-c", JANITOR, str(folder)]
    with subprocess.Popen(janitor, stdin=subprocess.PIPE, start_new_session=True), FileLock(folder / "lock"):
        yield folder / "fixes"


def remove_abandoned_folders() -> None:
    """Those whose janitor died too, as in a power cut."""
    for fixes in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/fixes"):
        with suppress(OSError), FileLock(fixes.with_name("lock"), blocking=False):
            shutil.rmtree(fixes.parent)
