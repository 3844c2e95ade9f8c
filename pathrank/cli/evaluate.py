"""`pathrank evaluate`."""

import json
from typing import Annotated

import typer

from pathrank.cli.common import Database, Workers
from pathrank.db import connect
from pathrank.progress import say


def evaluate(
    names: Annotated[
        list[str] | None, typer.Argument(show_default="all", help="Models and baselines.")
    ] = None,
    against: Annotated[
        str, typer.Option(metavar="NAME", help="The model that leads are measured from.")
    ] = "fastest",
    most_trips: Annotated[
        int | None, typer.Option(min=1, show_default="2,000", help="Use at most this many test trips.")
    ] = None,
    trip: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Use this trip instead; give it once for each.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure and interval as JSON.")] = False,
    workers: Workers = None,
    database: Database = None,
) -> None:
    """Compare models and baselines on the same held-out trips."""
    if trip and most_trips:
        raise typer.BadParameter("give --trip or --most-trips, not both")
    from pathrank.evaluate import evaluate

    with connect(database, create=False) as conn:
        evaluation = evaluate(
            conn, names or (), against=against, most_trips=most_trips, trip_names=trip or (), workers=workers
        )
    print(json.dumps(evaluation.as_json(), indent=2) if as_json else evaluation)
    if not names and "path-size-logit" not in evaluation.trials:
        say(
            "`pathrank train --baselines` adds least fuel, most travelled, regressions and a path-size logit."
        )
