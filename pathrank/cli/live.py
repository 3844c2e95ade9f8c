"""`pathrank live`."""

from typing import Annotated

import typer

from pathrank.cli.common import By, Database, K
from pathrank.cli.ingest import with_trip_options
from pathrank.db import connect
from pathrank.ingest.options import TripOptions


@with_trip_options
def live(
    tables: Annotated[
        list[str] | None,
        typer.Argument(
            help="Tables to poll for positions, as table:SCHEMA.NAME.", show_default="those of the last load"
        ),
    ] = None,
    *,
    once: Annotated[bool, typer.Option("--once", help="Exit when no position or query waits.")] = False,
    by: By = None,
    k: K = 3,
    trip_options: TripOptions,
    database: Database = None,
) -> None:
    """Take in vehicles' positions and new queries as they come, and keep traffic and journeys current."""
    from pathrank.live.polling import pollers_of
    from pathrank.live.tracker import keep_live, take_positions
    from pathrank.rankers.models import get_model
    from pathrank.score.follow import Follower

    with connect(database, create=False) as conn:
        if by:
            get_model(conn, by)
        pollers, follower = pollers_of(conn, tables or (), trip_options), Follower(by=by, k=k)
        for poller in pollers:  # a mistake in what was named is an error, where a later outage is waited out
            (poller.poll if tables else poller.step)(conn)
        if not once:
            keep_live(conn, [poller.step for poller in pollers], follower)
        report = take_positions(conn)
        while follower.step(conn):
            pass
        print(report)
