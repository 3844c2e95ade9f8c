"""`pathrank rank`."""

import re
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pathrank.cli.common import STANDARD_OUTPUT, By, Database, K, Workers, name_of, writing
from pathrank.cli.matrix import ClosedRoads, Exclude
from pathrank.db import Connection, connect, scalar
from pathrank.errors import PathRankError
from pathrank.ingest.formats.dates import TimeFormat
from pathrank.progress import say
from pathrank.queries import Query

if TYPE_CHECKING:
    from pathrank.score.asked import Answer


def rank(
    origin: Annotated[str | None, typer.Option("--from", metavar="LON,LAT", help="Where to start.")] = None,
    destination: Annotated[str | None, typer.Option("--to", metavar="LON,LAT", help="Where to go.")] = None,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="When to leave, or now; local unless it has an offset.")
    ] = None,
    arrive_by: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Instead, leave so as to be there by then 9 times in 10."),
    ] = None,
    exclude: Exclude = None,
    closed_roads: ClosedRoads = None,
    driver: Annotated[str | None, typer.Option(metavar="ID", help="Who drives.")] = None,
    from_heading: Annotated[
        float | None,
        typer.Option(metavar="DEG", help="The direction of travel at the start, clockwise from north."),
    ] = None,
    to_heading: Annotated[
        float | None, typer.Option(metavar="DEG", help="The direction of travel on arrival.")
    ] = None,
    queries: Annotated[
        Path | None,
        typer.Option(
            help="A file of query_id, from_lon, from_lat, to_lon, to_lat and, if known, depart_at, driver_id, "
            "from_heading, to_heading."
        ),
    ] = None,
    paths: Annotated[
        Path | None,
        typer.Option(help="Routes from another router: GeoJSON lines, GPX or a saved OSRM reply."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            help="A file for the routes, or - for GeoJSON on standard output. Without it, a table is printed."
        ),
    ] = None,
    by: By = None,
    k: K = 3,
    time_zone: Annotated[
        str | None, typer.Option(help="The zone of local times, if not that of the roads.")
    ] = None,
    time_format: Annotated[
        TimeFormat | None, typer.Option(help="For times that do not explain themselves.")
    ] = None,
    encoding: Annotated[str, typer.Option(help="The encoding of the input file.")] = "utf-8",
    workers: Workers = None,
    database: Database = None,
) -> None:
    """Rank the routes between two points, for a file of such queries, or that another router proposed."""
    if [bool(origin or destination), bool(queries), bool(paths)].count(True) != 1:
        raise typer.BadParameter("give --from and --to, or --queries, or --paths")
    source = queries or paths
    if source and (from_heading, to_heading) != (None, None):
        raise typer.BadParameter("headings go with --from and --to, or in the columns of a file of queries")
    if arrive_by and (at or paths):
        raise typer.BadParameter("it goes with neither --at nor --paths", param_hint="--arrive-by")
    if output and source and output.resolve() == source.resolve():
        raise typer.BadParameter("it would overwrite the input", param_hint="--output")
    from pathrank.rankers.models import get_model
    from pathrank.score.asked import listed_roads, rank_queries
    from pathrank.score.output import SUFFIXES, write_answers
    from pathrank.table_files import check_file

    if output and output != STANDARD_OUTPUT:
        check_file(output, SUFFIXES)
    with connect(database, create=False) as conn:
        get_model(conn, by)
        time_zone = time_zone or scalar(conn, "SELECT time_zone FROM network")
        if at or arrive_by or queries:
            from pathrank.ingest.queries import parse_time, read_queries
        depart_at = parse_time(at, time_zone, time_format) if at else None
        avoided: dict[str, Any] = {"closed_roads": listed_roads(conn, closed_roads), "exclude": exclude or ()}
        if paths:
            from pathrank.ingest.proposals import read_proposals
            from pathrank.score.proposals import rank_proposals

            proposals = [
                replace(one, depart_at=one.depart_at or depart_at, driver_id=one.driver_id or driver)
                for one in read_proposals(
                    paths, time_zone=time_zone, encoding=encoding, time_format=time_format
                )
            ]
            answers = rank_proposals(conn, proposals, by=by, workers=workers, **avoided)
        else:
            if queries:
                asked = read_queries(queries, time_zone=time_zone, encoding=encoding, time_format=time_format)
            else:
                asked = [
                    Query(
                        f"{origin} to {destination}",
                        *_point(origin, "--from"),
                        *_point(destination, "--to"),
                        trip_count=0,
                        from_heading=from_heading,
                        to_heading=to_heading,
                    )
                ]
            asked = [
                replace(q, depart_at=q.depart_at or depart_at, driver_id=q.driver_id or driver, **avoided)
                for q in asked
            ]
            if arrive_by:
                asked = _in_time(conn, asked, parse_time(arrive_by, time_zone, time_format))
            answers = rank_queries(conn, asked, by=by, k=k, workers=workers)
    if not source and not answers[0].routes:
        raise PathRankError(f"No route: {answers[0].reason}.")
    if output:
        with writing(output, ".geojson") as file:
            write_answers(answers, file)
    else:
        _print_table(answers)
    _report(answers, output)


def _in_time(conn: Connection, asked: list[Query], arrive_by: datetime) -> list[Query]:
    from pathrank.score.tours import latest_departures

    if dated := next((one for one in asked if one.depart_at), None):
        raise PathRankError(f"Query {dated.name!r} has a departure, and --arrive-by is to find one.")
    departures = latest_departures(conn, asked, arrive_by)
    for one, departure in zip(asked, departures, strict=True):
        if departure:
            say(f"{one.name}: leave by {departure:%Y-%m-%d %H:%M:%S}")
    return [
        replace(one, depart_at=departure or arrive_by)
        for one, departure in zip(asked, departures, strict=True)
    ]


def _point(text: str | None, option: str) -> tuple[float, float]:
    try:
        lon, lat = map(float, (text or "").split(","))
    except ValueError as error:
        raise typer.BadParameter("give two numbers: LON,LAT", param_hint=option) from error
    if not (abs(lon) <= 180 and abs(lat) <= 90):
        raise typer.BadParameter("give longitude, then latitude, in degrees", param_hint=option)
    return lon, lat


def _print_table(answers: "list[Answer]") -> None:
    for answer in answers:
        if answer.routes:
            print(f"{answer.query.name}, by {answer.routes[0].ranker}")
            print("rank  score  chance      km  minutes  known  p10 to p90")
        for route in answer.routes:
            score = "-" if route.score is None else f"{route.score:.2f}"
            chance, known = (
                "-" if share is None else f"{share:.0%}" for share in (route.chance, route.known_share)
            )
            size = f"{route.length_m / 1000:>8.2f}{route.travel_time_s / 60:>9.1f}"
            low_s, high_s = route.travel_time_p10_s, route.travel_time_p90_s
            spread = f"{low_s / 60:.1f}-{high_s / 60:.1f}" if low_s and high_s else "-"
            print(
                f"{route.rank:>4}{score:>7}{chance:>8}{size}{known:>7}{spread:>12}  {route.name or ''}".rstrip()
            )


def _report(answers: "list[Answer]", output: Path | None) -> None:
    from pathrank.score.asked import UNKNOWN_DRIVER

    if output:
        answered = sum(bool(answer.routes) for answer in answers)
        say(f"Answered {answered:,} of {len(answers):,} queries in {name_of(output)}.")
    told = defaultdict(list)
    for answer in answers:
        if answer.reason:
            told[answer.reason].append(answer.query.name)
        if answer.routes and (note := answer.routes[0].note):
            told[re.sub(r" \d+ m,", ",", note) if len(answers) > 1 else note].append(answer.query.name)
    for reason, names in sorted(told.items(), key=lambda item: -len(item[1])):
        say(f"{_some(names)}: {reason}")
    if drivers := sorted(
        {repr(answer.query.driver_id) for answer in answers if UNKNOWN_DRIVER in (answer.note or "")}
    ):
        say(
            f"Unknown driver {_some(drivers)}: with no usable trip of theirs, the routes are the whole fleet's."
        )


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
