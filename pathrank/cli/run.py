"""`pathrank run` and `pathrank demo`."""

import shlex
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from pathrank.cli.common import Afresh, Database, Workers
from pathrank.cli.ingest import TripSources, with_trip_options
from pathrank.cli.ingest_roads import Bbox, Force, HeightM, LengthM, Replace, WeightT, WidthM, parse_bbox
from pathrank.db import Connection, connect, query, scalar
from pathrank.ingest.options import TripOptions
from pathrank.progress import say

DEMO_DATABASE = "demo"


@with_trip_options
def run(
    roads: Annotated[str, typer.Argument(help="An OSM or vector file of roads.", show_default=False)],
    trips: TripSources,
    *,
    trip_options: TripOptions,
    bbox: Bbox = None,
    replace: Replace = False,
    force: Force = False,
    afresh: Afresh = False,
    height_m: HeightM = None,
    width_m: WidthM = None,
    length_m: LengthM = None,
    weight_t: WeightT = None,
    workers: Workers = None,
    database: Database = None,
) -> None:
    """Do the whole job on your files. Run it again to resume, or to add trips."""
    box = parse_bbox(bbox)
    from pathrank import pipeline

    with connect(database) as conn:
        report = pipeline.run(
            conn,
            roads,
            trips,
            trip_options=trip_options,
            bbox=box,
            replace=replace,
            force=force,
            workers=workers,
            afresh=afresh,
            height_m=height_m,
            width_m=width_m,
            length_m=length_m,
            weight_t=weight_t,
        )
        print(f"\n{report}\n{_what_to_try(conn, database)}")


def demo(workers: Workers = None, database: Database = None) -> None:
    """Do the whole job on a simulated town, in the database `demo` unless you name another."""
    from pathrank import pipeline
    from pathrank.demo.town import write_town

    database = database or DEMO_DATABASE
    say("The town, its drivers and their GPS are simulated.")
    with connect(database) as conn, tempfile.TemporaryDirectory() as folder:
        report = pipeline.run(conn, *write_town(Path(folder)), workers=workers)
        print(f"\nSimulated town\n{report}\n{_what_to_try(conn, database)}")


def _what_to_try(conn: Connection, database: str | None) -> str:
    # A URL is not repeated, as it may hold a password.
    option = "" if database is None else f" --database {'URL' if '://' in database else database}"
    statement = "SELECT rank, score, length_m, travel_time_s FROM pathrank.current_ranking"
    query_id = scalar(conn, query("status.example_query"))
    statement += f" WHERE query_id = {query_id} ORDER BY rank" if query_id else ""
    return (
        f'\nTry:\n  psql "$(pathrank db url{option})" -c {shlex.quote(statement)}\n  pathrank serve{option}'
    )
