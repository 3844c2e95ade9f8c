"""`pathrank forget`."""

from typing import Annotated

import typer

from pathrank.cli.common import Database


def forget(
    driver: Annotated[str | None, typer.Option(metavar="ID", help="This driver's trips.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Trips from this date or time on.")
    ] = None,
    before: Annotated[
        str | None, typer.Option(metavar="TIME", help="Trips before this date or time.")
    ] = None,
    load: Annotated[
        str | None, typer.Option(metavar="ID", help="Undo a load; 'last' is the newest that added trips.")
    ] = None,
    source: Annotated[
        str | None, typer.Option(metavar="FILE", help="Undo the newest load of a file, a folder or a table.")
    ] = None,
    models: Annotated[
        bool, typer.Option("--models", help="Also delete the models that learned from forgotten trips.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be deleted.")] = False,
    database: Database = None,
) -> None:
    """Delete a driver's or a period's trips, or undo a load, with all that was derived from them."""
    from pathrank.db import connect, scalar
    from pathrank.ingest.formats.times import parse_time
    from pathrank.upkeep.forget import forget as forget_trips

    with connect(database, create=False) as conn:
        zone = scalar(conn, "SELECT time_zone FROM network") or "UTC"
        start, end = (None if text is None else parse_time(text, zone) for text in (since, before))
        print(
            forget_trips(
                conn,
                driver=driver,
                since=start,
                before=end,
                load=load,
                source=source,
                models=models,
                dry_run=dry_run,
            )
        )
