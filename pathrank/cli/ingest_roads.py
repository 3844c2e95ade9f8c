"""`pathrank ingest roads`."""

from typing import Annotated, Any

import typer

from pathrank.cli.common import Database, with_options
from pathrank.ingest.options import FROM_DATABASE_HELP

Bbox = Annotated[
    str | None,
    typer.Option(
        metavar="WEST,SOUTH,EAST,NORTH", help="Keep only the roads that enter this box, in degrees."
    ),
]
Replace = Annotated[
    bool,
    typer.Option("--replace", help="Take a newer map, and carry trips, costs and models over to it."),
]
Force = Annotated[
    bool,
    typer.Option(
        "--force", help="Take a newer map though it lacks much of the roads, or of what trips drove."
    ),
]


def _size(help_text: str) -> Any:
    return typer.Option(help=help_text, show_default="as stored, or a car's", rich_help_panel="The vehicle")


def _road_options(
    bbox: Bbox = None,
    replace: Replace = False,
    force: Force = False,
    height_m: Annotated[
        float | None, _size("Its height in metres. Routes keep off roads that it may not use.")
    ] = None,
    width_m: Annotated[float | None, _size("Its width in metres.")] = None,
    length_m: Annotated[float | None, _size("Its length in metres.")] = None,
    weight_t: Annotated[
        float | None, _size("Its laden weight in tonnes. Above 3.5, the rules for trucks hold.")
    ] = None,
) -> dict[str, Any]:
    """As keywords for `ingest_roads`."""
    sizes = {"height_m": height_m, "width_m": width_m, "length_m": length_m, "weight_t": weight_t}
    return {"bbox": _parse_bbox(bbox), "replace": replace, "force": force} | sizes


def _parse_bbox(text: str | None) -> tuple[float, float, float, float] | None:
    if text is None:
        return None
    try:
        west, south, east, north = map(float, text.split(","))
    except ValueError as error:
        raise typer.BadParameter("give four numbers: WEST,SOUTH,EAST,NORTH", param_hint="--bbox") from error
    return west, south, east, north


with_road_options = with_options("road_options", _road_options)


@with_road_options
def roads(
    source: Annotated[
        str,
        typer.Argument(
            help="An OSM, GeoPackage, Shapefile, GeoJSON, GeoParquet, CSV or GraphML file, or table:SCHEMA.NAME.",
            show_default=False,
        ),
    ],
    road_options: dict[str, Any],
    layer: Annotated[str | None, typer.Option(help="The layer of roads, in a file that has several.")] = None,
    crs: Annotated[
        str | None, typer.Option(help="The coordinate system, such as EPSG:32629, if the file lacks it.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=NAME",
            help="The column for a role: id, name, highway, oneway, maxspeed, speed, source, target and "
            "others. Repeatable; ROLE= ignores a column.",
        ),
    ] = None,
    from_database: Annotated[str | None, typer.Option(metavar="URL", help=FROM_DATABASE_HELP)] = None,
    database: Database = None,
) -> None:
    """Load the road network."""
    from pathrank.db import connect
    from pathrank.upkeep.roads import ingest_roads

    if any("=" not in pair for pair in column or []):
        raise typer.BadParameter("give ROLE=NAME, such as oneway=DIRECTION", param_hint="--column")
    columns = dict(pair.split("=", 1) for pair in column or [])
    with connect(database) as conn:
        road_options |= {"layer": layer, "crs": crs, "columns": columns, "from_database": from_database}
        print(ingest_roads(conn, source, **road_options))
