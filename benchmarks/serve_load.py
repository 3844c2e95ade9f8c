"""Do 8 clients at once get 2,000 answers from `pathrank serve`, each the same as when asked alone?

    python -m benchmarks.serve_load DATABASE [--clients 8] [--answers 2000]

The database is one where `pathrank demo` or `pathrank run` has finished. The questions are the ends, times
and drivers of its trips, put in turn to the GeoJSON endpoint, to the same with reasons, and to OSRM's.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice
from typing import NamedTuple
from urllib.parse import urlencode

import httpx

from pathrank.db import Connection, connect

QUESTIONS = """
    SELECT ST_X(origin) || ',' || ST_Y(origin), ST_X(destination) || ',' || ST_Y(destination),
           depart_at, driver_id
    FROM route_query WHERE status = 'ranked' ORDER BY _sample_key(name) LIMIT %s
"""


class Reply(NamedTuple):
    status: int
    body: bytes
    seconds: float


@contextmanager
def serving(database: str, *options: str) -> Iterator[str]:
    """The URL of a server that runs in a process of its own."""
    command = [sys.executable, "-m", "pathrank", "serve", "--port", "0", "--database", database, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            url = server.stdout.readline().strip()
            assert url, "the server did not start"
            yield url.removesuffix("/")
        finally:
            server.terminate()


def questions(conn: Connection, count: int) -> list[str]:
    paths = []
    for number, (origin, destination, depart_at, driver) in enumerate(conn.execute(QUESTIONS, [count])):
        at, driver = depart_at.isoformat() if depart_at else "", driver or ""
        if number % 3 == 2:
            options = {"alternatives": "true", "steps": "true", "depart_at": at, "driver_id": driver}
            paths.append(f"/route/v1/driving/{origin};{destination}?{urlencode(options)}")
        else:
            options = {"from": origin, "to": destination, "at": at, "driver": driver, "why": str(number % 3)}
            paths.append(f"/api/routes?{urlencode(options)}")
    return paths


def ask(url: str, paths: list[str], clients: int) -> list[Reply]:
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as http, ThreadPoolExecutor(clients) as pool:
        responses = pool.map(http.get, paths)
        return [Reply(one.status_code, one.content, one.elapsed.total_seconds()) for one in responses]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database")
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--answers", type=int, default=2000)
    options = parser.parse_args()

    with connect(options.database) as conn:
        paths = questions(conn, 200)
    print("| Clients | Answers | Errors | Unlike the lone answer | A second | Median ms | 99% ms |")
    print("|---" * 7 + "|")
    alone: list[Reply] = []
    faults = 0
    with serving(options.database) as url:
        for clients, count in (1, len(paths)), (options.clients, options.answers):
            started = time.monotonic()
            replies = ask(url, list(islice(cycle(paths), count)), clients)
            rate, alone = count / (time.monotonic() - started), alone or replies
            errors = sum(reply.status != 200 for reply in replies)
            unlike = sum(reply.body != lone.body for reply, lone in zip(replies, cycle(alone)))
            ms = statistics.quantiles([1000 * reply.seconds for reply in replies], n=100)
            print(
                f"| {clients} | {count:,} | {errors} | {unlike} | {rate:.1f} | {ms[49]:.0f} | {ms[98]:.0f} |"
            )
            faults += errors + unlike
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
