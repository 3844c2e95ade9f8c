"""`pathrank matrix`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from pathrank.cli.common import STANDARD_OUTPUT, Database, name_of, writing
from pathrank.db import Connection, connect
from pathrank.errors import InputError
from pathrank.progress import say

At = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", show_default="any time", help="When to leave, or now; local unless it has an offset."
    ),
]
Exclude = Annotated[
    list[str] | None,
    typer.Option(metavar="KINDS", help="Keep off these roads, with commas: toll, ferry, motorway."),
]
ClosedRoads = Annotated[
    list[str] | None,
    typer.Option(metavar="IDS", help="Keep off the roads with these ids, repeated or with commas."),
]


def matrix(
    places: Annotated[Path, typer.Option(help="A file of place_id, lon, lat, or GeoJSON points.")],
    output: Annotated[
        Path, typer.Option(help="A CSV or Parquet file, with a row for each pair; - prints CSV.")
    ],
    to: Annotated[Path | None, typer.Option(show_default="the same places", help="The destinations.")] = None,
    at: At = None,
    exclude: Exclude = None,
    closed_roads: ClosedRoads = None,
    with_range: Annotated[
        bool, typer.Option("--range/--no-range", help="The range of each time takes a second search.")
    ] = True,
    encoding: Annotated[str, typer.Option(help="The encoding of the input files.")] = "utf-8",
    database: Database = None,
) -> None:
    """Give the travel time and length from each of many places to each other."""
    if output.resolve() in (places.resolve(), (to or places).resolve()):
        raise typer.BadParameter("it would overwrite the input", param_hint="--output")
    import numpy as np

    from pathrank.export.matrix_file import check_matrix_output, write_matrix
    from pathrank.ingest.place_files import read_places
    from pathrank.score.asked import listed_roads
    from pathrank.score.matrix import is_near_roads, travel_time_matrix

    if output != STANDARD_OUTPUT:
        check_matrix_output(output)
    sides = {file: read_places(file, encoding=encoding) for file in (places, to or places)}
    origins, destinations = sides[places], sides[to or places]
    with connect(database, create=False) as conn:
        depart_at = departure(conn, at)
        figures = travel_time_matrix(
            conn,
            origins.lon_lat,
            destinations.lon_lat,
            depart_at=depart_at,
            closed_roads=listed_roads(conn, closed_roads),
            exclude=exclude or (),
            with_range=with_range,
        )
        missing = np.isnan(figures.length_m)
        for (file, (ids, lon_lat)), axis in zip(sides.items(), (1, 0), strict=False):
            lost = np.flatnonzero(missing.all(axis=axis))
            far = [ids[row] for row in lost[~is_near_roads(conn, lon_lat[lost])]]
            if len(far) == len(ids):
                raise InputError.at(
                    file, "no place is within 500 m of a road. Are longitude and latitude swapped?"
                )
            if far:
                say(
                    f"{', '.join(far[:5])}{f' and {len(far) - 5:,} more' if far[5:] else ''}: over 500 m from any road"
                )
    with writing(output, ".csv") as file:
        write_matrix(figures, origins.ids, destinations.ids, file)
    say(f"Wrote {missing.size:,} pairs to {name_of(output)}; {missing.sum():,} have no route.")
    if noted := np.count_nonzero(figures.note):
        say(f"{noted:,} pairs have a note, such as: {next(filter(None, figures.note.flat))}.")


def departure(conn: Connection, at: str | None) -> datetime | None:
    from pathrank.ingest.queries import parse_time
    from pathrank.network.local_time import roads_time_zone

    return parse_time(at, roads_time_zone(conn)) if at else None
