"""Wall time, CPU time and memory of a command together with the server's processes that work for it."""

import os
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import psutil

from pathrank.db import Connection, database_url, scalar
from pathrank.db.connection import open_connection

SAMPLE_EVERY_S = 0.1  # a session's last moments, between a sample and its end, go uncounted


@dataclass(frozen=True)
class Spent:
    wall_s: float
    cpu_s: float

    def over(self, other: "Spent") -> str:
        return f"{self.wall_s / other.wall_s:.2f} by wall time, {self.cpu_s / other.cpu_s:.2f} by CPU time"

    def __str__(self) -> str:
        scale, unit = (1000, "ms") if self.cpu_s < 1 else (1, "s")
        return f"{scale * self.wall_s:,.1f} {unit} wall, {scale * self.cpu_s:,.1f} {unit} CPU"


def session_cpu_s(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


class Stopwatch:
    """Times each block in which it is entered: this process, and the server's end of one connection."""

    def __init__(self, conn: Connection) -> None:
        self.pid = conn.info.backend_pid
        self.laps: list[np.ndarray] = []

    def _now(self) -> np.ndarray:
        return np.array([time.perf_counter(), time.process_time() + session_cpu_s(self.pid)])

    def __enter__(self) -> Self:
        self.started = self._now()
        return self

    def __exit__(self, *_: object) -> None:
        self.laps.append(self._now() - self.started)

    def total(self) -> Spent:
        return Spent(*sum(self.laps))

    def median(self) -> Spent:
        return Spent(*map(statistics.median, zip(*self.laps, strict=True)))


def machine_cpu_s() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


class JobMeter:
    """Runs a command, and samples its processes and its database's sessions."""

    def __init__(self, database: str) -> None:
        self.database, self.largest_mb = database, 0.0
        self.python_s: dict[int, float] = {}  # by process id
        self.server_s: dict[int, float] = {}
        self.samples: list[tuple[float, float, float, float]] = []  # time, Python's CPU, server's CPU, MB

    def run(self, command: list[str], checkout: Path) -> None:
        with open_connection(database_url("postgres")) as admin, tempfile.TemporaryFile("w+") as output:
            started, machine_before_s = time.perf_counter(), machine_cpu_s()
            job = psutil.Popen(command, stdout=output, cwd=checkout)
            while not (ended := os.wait4(job.pid, os.WNOHANG))[0]:
                if len(self.samples) % 10 == 0:
                    processes = [job, *job.children(recursive=True)]
                self._sample(admin, processes)
                time.sleep(SAMPLE_EVERY_S)
            _, status, usage = ended
            if status:
                raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
            python_s = max(usage.ru_utime + usage.ru_stime, sum(self.python_s.values()))
            self.spent = Spent(time.perf_counter() - started, python_s + sum(self.server_s.values()))
            self.others_cores = (machine_cpu_s() - machine_before_s - self.spent.cpu_s) / self.spent.wall_s
            self.peak_mb = max(sample[3] for sample in self.samples)
            self.database_mb = scalar(admin, "SELECT pg_database_size(%s)", [self.database]) / 2**20
            output.seek(0)
            self.report = output.read()

    def _sample(self, admin: Connection, processes: list[psutil.Process]) -> None:
        memory = 0
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                self.python_s[process.pid] = sum(process.cpu_times()[:2])
                memory += (resident := process.memory_info().rss)
                self.largest_mb = max(self.largest_mb, resident / 2**20)
        for (pid,) in admin.execute("SELECT pid FROM pg_stat_activity WHERE datname = %s", [self.database]):
            with suppress(psutil.NoSuchProcess, OSError):
                self.server_s[pid] = session_cpu_s(pid)
                used = psutil.Process(pid).memory_info()
                memory += used.rss - used.shared  # the server's buffers are there whatever runs
        cpu_s = sum(self.python_s.values()), sum(self.server_s.values())
        self.samples.append((time.perf_counter(), *cpu_s, memory / 2**20))

    def over(self, other: "JobMeter") -> str:
        return (
            f"{self.spent.over(other.spent)}; {self.peak_mb / other.peak_mb:.2f} by peak memory, "
            f"{self.largest_mb / other.largest_mb:.2f} by the largest Python process"
        )

    def __str__(self) -> str:
        return (
            f"{self.spent}; other work kept {self.others_cores:.2f} of {os.cpu_count()} cores busy; "
            f"peak memory {self.peak_mb:,.0f} MB; largest Python process {self.largest_mb:,.0f} MB; "
            f"database {self.database_mb:,.0f} MB"
        )

    def stages(self) -> str:
        lines = [
            self.report.partition("\nTry:")[0].strip(),
            "  stage       wall s  Python s  server s  peak MB",
        ]
        stages = re.findall(r"(\w+) (\d+) s", self.report.rpartition("Time:")[2].splitlines()[0])
        at, python_s, server_s, memory_mb = np.array(self.samples).T
        # The run reports whole seconds, so a stage's share of the samples is good to about a second.
        start = at[-1] - sum(int(seconds) for _, seconds in stages)
        for stage, seconds in stages:
            end = start + int(seconds)
            python, server = (np.ptp(np.interp([start, end], at, cpu_s)) for cpu_s in (python_s, server_s))
            peak = memory_mb[(at >= start) & (at <= end)].max(initial=0)
            lines.append(f"  {stage:<12}{seconds:>6}{python:>10.0f}{server:>10.0f}{peak:>9.0f}")
            start = end
        return "\n".join(lines)
