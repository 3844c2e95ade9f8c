"""`pathrank ingest`."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, fields
from functools import wraps
from typing import Annotated, Any

import typer

from pathrank.cli.common import Database, new_app
from pathrank.cli.ingest_roads import roads
from pathrank.ingest.options import TripOptions, flag_of

TripSources = Annotated[
    list[str],
    typer.Argument(
        help="CSV, Parquet, GPX, KML, NMEA, GeoJSON or GeoPackage files, folders, patterns, or table:SCHEMA.NAME.",
        show_default=False,
    ),
]


def with_trip_options(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's keyword-only parameter `trip_options` into an option for each field of TripOptions."""

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        options = TripOptions(**{field.name: arguments.pop(field.name) for field in fields(TripOptions)})
        command(**arguments, trip_options=options)

    signature = inspect.signature(command)
    parameters = [parameter for name, parameter in signature.parameters.items() if name != "trip_options"]
    for field in fields(TripOptions):
        option = typer.Option(
            flag_of(field.name), help=field.metadata["help"], rich_help_panel="Reading trips"
        )
        annotation = Annotated[field.type, option]  # type: ignore[name-defined]
        parameters.append(
            inspect.Parameter(
                field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation
            )
        )
    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


app = new_app("Load roads and trips.")
app.command()(roads)


@app.command()
@with_trip_options
def trips(sources: TripSources, *, trip_options: TripOptions, database: Database = None) -> None:
    """Load GPS fixes, or paths that are already matched."""
    from pathrank.db import connect
    from pathrank.ingest.trips import ingest_trips

    with connect(database) as conn:
        print(ingest_trips(conn, sources, **asdict(trip_options)))
