"""`pathrank serve` in a process of its own."""

import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def serving(database, *options, log=None):
    """Its URL."""
    command = [sys.executable, "-m", "pathrank", "serve", "--port", "0", "--database", database, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            assert url, "the server did not start"
            yield url.removesuffix("/")
        finally:
            server.terminate()
