"""`pathrank score`."""

from typing import Annotated

import typer

from pathrank.cli.common import By, Database, K, Workers
from pathrank.db import connect


def score(
    trips: Annotated[bool, typer.Option("--trips", help="Rank every usable trip, not a sample of 5,000.")] = False,
    trip: Annotated[list[str] | None, typer.Option(help="Rank this trip, by your id. Repeatable.")] = None,
    by: By = None,
    k: K = 3,
    workers: Workers = None,
    database: Database = None,
) -> None:
    """Rank stored queries and trips into pathrank.ranked_path."""
    from pathrank.score import score_queries

    with connect(database) as conn:
        print(score_queries(conn, by=by, k=k, all_trips=trips, trip_names=trip, workers=workers))
