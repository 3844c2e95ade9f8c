"""The whole job on each city."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.accuracy import CITIES
from benchmarks.scorer import score
from benchmarks.speed_meters import JobMeter
from pathrank.db import connect, database_url, scalar
from pathrank.db.connection import open_connection

CHECKOUT = Path(__file__).parents[1]


def command(database: str, *arguments: object) -> list[str]:
    return [sys.executable, "-m", "pathrank", *map(str, arguments), "--database", database]


def measured(database: str, *arguments: object, checkout: Path = CHECKOUT) -> JobMeter:
    job = JobMeter(database)
    job.run(command(database, *arguments), checkout)
    return job


class Bench(NamedTuple):
    data: Path
    prefix: str
    peer: Path | None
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

    def checkouts(self) -> dict[str, Path]:
        """By the ending of their databases' names."""
        return {"": CHECKOUT} | ({"_peer": self.peer} if self.peer else {})


def jobs(bench: Bench) -> None:
    for city in bench.cities:
        meters, folder = [], bench.data / city
        for ending, checkout in bench.checkouts().items():
            job = measured(bench.new_database(city + ending), *bench.run_arguments(city), checkout=checkout)
            meters.append(job)
            print(f"The whole job, {city}{ending}\n{job.stages()}\n  in all: {job}")
            with tempfile.TemporaryDirectory() as scratch:
                routes = Path(scratch) / "routes.geojson"
                ranking = command(
                    job.database, "rank", "--queries", folder / "queries.csv", "--output", routes
                )
                subprocess.run(ranking, cwd=checkout, check=True)
                print(f"  accuracy: {score(folder / 'truth.geojson', routes)}")
        if bench.peer:
            print(f"{city}, times as fast: {meters[1].spent.over(meters[0].spent)}")
