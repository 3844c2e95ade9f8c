"""`pathrank score`."""

from typing import Annotated

import typer

from pathrank.cli.common import By, Database, K, Workers
from pathrank.db import connect


def score(
    trips: Annotated[
        bool, typer.Option("--trips", help="Rank every usable trip, not a sample of 5,000.")
    ] = False,
    trip: Annotated[list[str] | None, typer.Option(help="Rank this trip, by your id. Repeatable.")] = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="Keep running, and rank each query as it is inserted or changed.")
    ] = False,
    by: By = None,
    k: K = 3,
    workers: Workers = None,
    database: Database = None,
) -> None:
    """Rank stored queries and trips into pathrank.ranked_path."""
    if follow:
        if trips or trip or workers:
            raise typer.BadParameter(
                "it goes with none of --trips, --trip and --workers", param_hint="--follow"
            )
        from pathrank.score.follow import follow as follow_queries

        follow_queries(database, by=by, k=k)
    from pathrank.score.stored import score_queries

    with connect(database, create=False) as conn:
        print(score_queries(conn, by=by, k=k, all_trips=trips, trip_names=trip, workers=workers))
