"""`pathrank export`."""

from pathlib import Path
from typing import Annotated

import typer

from pathrank.cli.common import STANDARD_OUTPUT, Database, Workers, new_app, writing
from pathrank.cli.matrix import At, departure
from pathrank.db import connect
from pathrank.progress import say

app = new_app("Write files for other programs.")


@app.command()
def osrm(
    folder: Annotated[Path, typer.Argument(help="Where to write. Its build.sh then makes roads.osrm.")],
    at: At = None,
    database: Database = None,
) -> None:
    """Write the roads, learned costs, times and turn bans, so that a stock OSRM routes as the fleet drives."""
    from pathrank.export.osrm import export_osrm

    with connect(database, create=False) as conn:
        print(export_osrm(conn, folder, depart_at=departure(conn, at)))


@app.command()
def trips(
    file: Annotated[Path, typer.Argument(help="A .csv, .parquet or .gpkg file; - prints CSV.")],
    database: Database = None,
) -> None:
    """Write the matched trips, with your road ids and the time on each road."""
    from pathrank.export.history import export_trips

    with connect(database, create=False) as conn, writing(file, ".csv") as target:
        export_trips(conn, target)
    if file != STANDARD_OUTPUT:
        say(f"Wrote {file}, which only you can read.")


@app.command()
def choices(
    file: Annotated[Path, typer.Argument(help="A .csv or .parquet file; - prints CSV.")],
    most_trips: Annotated[
        int | None, typer.Option(min=1, show_default="all", help="The size of a sample.")
    ] = None,
    workers: Workers = None,
    database: Database = None,
) -> None:
    """Write each trip's alternatives, in the long form that discrete-choice programs read."""
    from pathrank.export.history import export_choices

    with connect(database, create=False) as conn, writing(file, ".csv") as target:
        export_choices(conn, target, most_trips=most_trips, workers=workers)
    if file != STANDARD_OUTPUT:
        say(f"Wrote {file}, which only you can read.")
