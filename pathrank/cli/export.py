"""`pathrank export`."""

from pathlib import Path
from typing import Annotated

import typer

from pathrank.cli.common import Database, new_app
from pathrank.cli.matrix import At, departure
from pathrank.db import connect

app = new_app("Write files for other programs.")


@app.command()
def osrm(
    folder: Annotated[Path, typer.Argument(help="Where to write. Its build.sh then makes roads.osrm.")],
    at: At = None,
    database: Database = None,
) -> None:
    """Write the roads, learned costs, times and turn bans, so that a stock OSRM routes as the fleet drives."""
    from pathrank.export.osrm import export_osrm

    with connect(database) as conn:
        print(export_osrm(conn, folder, depart_at=departure(conn, at)))
