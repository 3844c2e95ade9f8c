"""`pathrank tour`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from pathrank.cli.common import STANDARD_OUTPUT, Database, name_of, writing
from pathrank.cli.matrix import ClosedRoads, Exclude, departure
from pathrank.db import connect
from pathrank.errors import PathRankError
from pathrank.progress import say


def tour(
    places: Annotated[
        Path, typer.Option(help="The stops in order: place_id, lon, lat and, if any, service_s.")
    ],
    at: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", show_default="now", help="When to leave the first; local unless it has an offset."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            help="A file for the legs, GPX for the driver, or - for GeoJSON. Without it, a table is printed."
        ),
    ] = None,
    exclude: Exclude = None,
    closed_roads: ClosedRoads = None,
    encoding: Annotated[str, typer.Option(help="The encoding of the input file.")] = "utf-8",
    database: Database = None,
) -> None:
    """Route and time a drive through stops, each leg at its own hour."""
    if output and output.resolve() == places.resolve():
        raise typer.BadParameter("it would overwrite the input", param_hint="--output")
    from pathrank.export.tour_file import write_tour
    from pathrank.ingest.place_files import read_stops
    from pathrank.network.local_time import roads_time_zone
    from pathrank.score.asked import listed_roads
    from pathrank.score.output import SUFFIXES
    from pathrank.score.tours import tour_legs
    from pathrank.table_files import check_file

    if output and output != STANDARD_OUTPUT:
        check_file(output, SUFFIXES)
    ids, lon_lat, service_s = read_stops(places, encoding=encoding)
    with connect(database, create=False) as conn:
        zone, avoided = ZoneInfo(roads_time_zone(conn)), listed_roads(conn, closed_roads)
        legs = tour_legs(
            conn,
            lon_lat,
            departure(conn, at),
            service_s.tolist(),
            closed_roads=avoided,
            exclude=exclude or (),
        )
        if lost := next((leg for leg in legs if leg.arrive_at is None), None):
            raise PathRankError(f"From {ids[lost.leg - 1]} to {ids[lost.leg]} there is {lost.note}.")
        if output:
            with writing(output, ".geojson") as file:
                write_tour(conn, legs, file, ids)

    def clock(moment: datetime | None) -> str:
        return f"{moment.astimezone(zone):%H:%M}" if moment else "-"

    if output:
        say(f"Wrote the legs to {name_of(output)}. The tour ends at {clock(legs[-1].arrive_at)}.")
    else:
        print("leg  leave  arrive   p10 to p90      km  to")
        for leg in legs:
            spread, km = (
                f"{clock(leg.arrive_p10_at)}-{clock(leg.arrive_p90_at)}",
                leg.route.length_m / 1000 if leg.route else 0,
            )
            print(
                f"{leg.leg:>3}{clock(leg.depart_at):>7}{clock(leg.arrive_at):>8}{spread:>13}{km:>8.2f}  {ids[leg.leg]}"
            )
    for leg in legs:
        if leg.note:
            say(f"{ids[leg.leg - 1]} to {ids[leg.leg]}: {leg.note}")
