"""`pathrank run` and `pathrank demo`."""

import shlex
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from pathrank.cli.common import Afresh, Database, Workers
from pathrank.cli.ingest import TripSources, with_trip_options
from pathrank.cli.ingest_roads import with_road_options
from pathrank.db import Connection, connect, query, scalar
from pathrank.ingest.options import TripOptions
from pathrank.progress import say

DEMO_DATABASE = "demo"


@with_trip_options
@with_road_options
def run(
    roads: Annotated[str, typer.Argument(help="An OSM or vector file of roads.", show_default=False)],
    trips: TripSources,
    *,
    trip_options: TripOptions,
    road_options: dict[str, Any],
    afresh: Afresh = False,
    workers: Workers = None,
    database: Database = None,
) -> None:
    """Do the whole job on your files. Run it again to resume, or to add trips."""
    from pathrank import pipeline

    with connect(database) as conn:
        report = pipeline.run(
            conn, roads, trips, trip_options=trip_options, workers=workers, afresh=afresh, **road_options
        )
        print(f"\n{report}\n{_what_to_try(conn, database)}")


def demo(
    live: Annotated[
        bool, typer.Option("--live", help="Then keep simulated vehicles driving, until Ctrl-C.")
    ] = False,
    workers: Workers = None,
    database: Database = None,
) -> None:
    """Do the whole job on a simulated town, in the database `demo` unless you name another."""
    from pathrank import pipeline
    from pathrank.demo.town import write_town

    database = database or DEMO_DATABASE
    say("The town, its drivers and their GPS are simulated.")
    with connect(database) as conn, tempfile.TemporaryDirectory() as folder:
        report = pipeline.run(conn, *write_town(Path(folder)), workers=workers)
        print(f"\nSimulated town\n{report}\n{_what_to_try(conn, database)}", flush=True)
        if live:
            _keep_driving(conn, database)


def _keep_driving(conn: Connection, database: str) -> None:
    from pathrank.demo.fleet import Fleet
    from pathrank.live.tracker import keep_live
    from pathrank.score.follow import Follower

    fleet = Fleet()
    statement = (
        "SELECT driver_id, status, arrive_at, round(delay_s) AS delay_s, is_late FROM pathrank.journey_status"
    )
    print(
        f"\n{len(fleet.names)} simulated vans are driving, and {fleet.jammed_street} is jammed. In another terminal, "
        f'serve the map and open Fleet, or try:\n  psql "$(pathrank db url{_option(database)})" -c "{statement}"',
        flush=True,
    )
    keep_live(conn, [fleet.step], Follower())


def _option(database: str | None) -> str:
    # A URL is not repeated, as it may hold a password.
    return "" if database is None else f" --database {'URL' if '://' in database else database}"


def _what_to_try(conn: Connection, database: str | None) -> str:
    option = _option(database)
    statement = "SELECT rank, score, length_m, travel_time_s FROM pathrank.current_ranking"
    query_id = scalar(conn, query("status.example_query"))
    statement += f" WHERE query_id = {query_id} ORDER BY rank" if query_id else ""
    return (
        f'\nTry:\n  psql "$(pathrank db url{option})" -c {shlex.quote(statement)}\n  pathrank serve{option}'
    )
