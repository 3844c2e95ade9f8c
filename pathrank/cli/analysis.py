"""`pathrank detours` and `pathrank preferences`."""

from typing import Annotated

import typer

from pathrank.cli.common import Database, Workers
from pathrank.db import connect


def detours(workers: Workers = None, database: Database = None) -> None:
    """Find the trips and drivers that went out of their way, and what it cost."""
    from pathrank.analysis.detours import find_detours

    with connect(database, create=False) as conn:
        print(find_detours(conn, workers=workers))


def preferences(
    most_trips: Annotated[int, typer.Option(min=20, help="The size of the sample.")] = 5000,
    with_added: Annotated[
        bool, typer.Option("--with-added", help="Keep the choices whose driven route had to be added.")
    ] = False,
    workers: Workers = None,
    database: Database = None,
) -> None:
    """Say what turns and classes of road count for with drivers, by a path-size logit."""
    from pathrank.analysis.choices import estimate_preferences

    with connect(database, create=False) as conn:
        print(estimate_preferences(conn, most_trips=most_trips, with_added=with_added, workers=workers))
