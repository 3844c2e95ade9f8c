"""What the benchmarks share: their command line, their databases, and OSRM as a peer."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.accuracy import CITIES
from benchmarks.meters import command
from pathrank import export_osrm
from pathrank.db import Connection, connect, database_url, scalar
from pathrank.db.connection import open_connection
from tests.real_osrm import serving_export


class Bench(NamedTuple):
    data: Path
    prefix: str
    cities: list[str]

    def new_database(self, name: str, template: str = "template1") -> str:
        with open_connection(database_url("postgres")) as admin:
            admin.execute(f'DROP DATABASE IF EXISTS "{self.prefix}_{name}"')
            admin.execute(f'CREATE DATABASE "{self.prefix}_{name}" TEMPLATE "{template}"')
        return f"{self.prefix}_{name}"

    def run_arguments(self, city: str) -> list[object]:
        roads, trips, flag = CITIES[city]
        options = ["--trip-flag", flag] if flag else []
        return ["run", self.data / city / roads, *sorted((self.data / city).glob(trips)), *options]

    def learned(self, city: str) -> str:
        """The database where the whole job has run on this city."""
        with connect(database := f"{self.prefix}_{city}") as conn:
            if not scalar(conn, "SELECT EXISTS (SELECT FROM model WHERE name = 'default')"):
                subprocess.run(command(database, *self.run_arguments(city)), check=True, stdout=sys.stderr)
        return database


def run_rows(description: str, *rows: Callable[[Bench], None]) -> None:
    by_name = {row.__name__.replace("_", "-"): row for row in rows}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="*", default=by_name, help=f"{', '.join(by_name)}; by default all")
    parser.add_argument("--city", choices=CITIES, action="append", help="for a row that runs on several")
    parser.add_argument("--prefix", default="benchmark", help="of the databases, which stay for later runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(by_name):
        parser.error(f"no row is named {unknown.pop()}")
    sys.stdout.reconfigure(line_buffering=True)
    for name in arguments.rows:
        by_name[name](Bench(arguments.data.resolve(), arguments.prefix, arguments.city or list(CITIES)))


@contextmanager
def serving_osrm(conn: Connection) -> Iterator[tuple[str, int]]:
    """The URL and the process id of OSRM, on an export of the active model."""
    with tempfile.TemporaryDirectory() as folder:
        export_osrm(conn, folder)
        with serving_export(Path(folder)) as server:
            yield server
