"""Wall time, CPU time and memory, with those of the server's sessions. For the embedded server, on Linux."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import psutil

from pathrank.db import Connection, database_url, scalar
from pathrank.db.connection import open_connection

SAMPLE_EVERY_S = 0.1  # a process's last moments, between a sample and its end, go uncounted
SESSIONS = "SELECT ARRAY(SELECT pid FROM pg_stat_activity WHERE datname = %s)"


class Job(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    database_mb: float

    def __str__(self) -> str:
        return "{:,.1f} s, {:,.1f} s of CPU, at most {:,.0f} MB of memory, {:,.0f} MB in the database".format(
            *self
        )


def command(database: str, *arguments: object) -> list[str]:
    return [sys.executable, "-m", "pathrank", *map(str, arguments), "--database", database]


def cpu_s_of(pid: int) -> float:
    return sum(psutil.Process(pid).cpu_times()[:2])


def cpu_s_for(conn: Connection, work: Callable[[], object]) -> float:
    """Of this process and of the server's end of the connection."""
    before_s = time.process_time() + cpu_s_of(conn.info.backend_pid)
    work()
    return time.process_time() + cpu_s_of(conn.info.backend_pid) - before_s


def measured(database: str, *arguments: object) -> Job:
    """Run a command, and sample its processes and its database's sessions."""
    cpu_s, peak_bytes = {}, 0  # the first by process id
    with open_connection(database_url("postgres")) as admin:
        started, job = time.perf_counter(), psutil.Popen(command(database, *arguments), stdout=sys.stderr)
        while job.poll() is None:
            sessions, used_bytes = scalar(admin, SESSIONS, [database]), 0
            for pid in job.pid, *(child.pid for child in job.children(recursive=True)), *sessions:
                with suppress(psutil.NoSuchProcess):
                    cpu_s[pid], used = cpu_s_of(pid), psutil.Process(pid).memory_info()
                    used_bytes += used.rss - used.shared * (pid in sessions)  # its buffers are always there
            peak_bytes = max(peak_bytes, used_bytes)
            time.sleep(SAMPLE_EVERY_S)
        if job.returncode:
            raise subprocess.CalledProcessError(job.returncode, job.args)
        stored_bytes = scalar(admin, "SELECT pg_database_size(%s)", [database])
    return Job(time.perf_counter() - started, sum(cpu_s.values()), peak_bytes / 2**20, stored_bytes / 2**20)
