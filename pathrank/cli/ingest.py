"""`pathrank ingest`."""

from dataclasses import Field, asdict, fields
from typing import Annotated, Any

import typer

from pathrank.cli.common import Database, new_app, with_options
from pathrank.cli.ingest_roads import roads
from pathrank.ingest.options import TripOptions, flag_of

TripSources = Annotated[
    list[str],
    typer.Argument(
        help="CSV, Parquet, GPX, KML, NMEA, GeoJSON or GeoPackage files, folders, patterns, or table:SCHEMA.NAME.",
        show_default=False,
    ),
]


def _trip_option(field: Field[Any]) -> Any:
    option = typer.Option(flag_of(field.name), help=field.metadata["help"], rich_help_panel="Reading trips")
    return Annotated[field.type, option]


with_trip_options = with_options(
    "trip_options", TripOptions, **{field.name: _trip_option(field) for field in fields(TripOptions)}
)

app = new_app("Load roads and trips.")
app.command()(roads)


@app.command()
@with_trip_options
def trips(sources: TripSources, *, trip_options: TripOptions, database: Database = None) -> None:
    """Load GPS fixes, or paths that are already matched."""
    from pathrank.db import connect
    from pathrank.ingest.trips import ingest_trips

    with connect(database, create=False) as conn:
        print(ingest_trips(conn, sources, **asdict(trip_options)))
