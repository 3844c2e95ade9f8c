"""A tour as a file: a row for each leg, or GPX for the driver."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement
from zoneinfo import ZoneInfo

import pyarrow as pa
import shapely

from pathrank.db import Connection
from pathrank.network.local_time import roads_time_zone
from pathrank.score.output import (
    LINE,
    ROUTE_SCHEMA,
    SUFFIXES,
    gpx_child,
    gpx_point,
    route_properties,
    write_rows,
    writing_gpx,
)
from pathrank.score.steps import Step
from pathrank.score.tours import TIMES, Leg
from pathrank.table_files import check_file

LEG_SCHEMA = pa.schema(
    [
        ("leg", pa.int32()),
        *((name, pa.string()) for name in ("origin", "destination", *TIMES)),
        *(
            field
            for field in ROUTE_SCHEMA
            if field.name not in ("query_id", "rank", "name", "probability", "depart_at")
        ),
    ]
)


def write_tour(
    conn: Connection, legs: Sequence[Leg], file: Path | str, stop_ids: Sequence[str] | None = None
) -> None:
    """Write a tour to a file, which appears whole or not at all.

    Parameters
    ----------
    conn
        From `connect`.
    legs
        From `tour_legs`.
    file
        Its name ends in `.geojson`, `.json`, `.gpkg` or `.csv` for a row for each leg, or in `.gpx` for the stops,
        the turns and the line, with their times.
    stop_ids
        By default the stops are numbered from 1.
    """
    check_file(file := Path(file), SUFFIXES)
    names, zone = (
        stop_ids or [str(number) for number in range(1, len(legs) + 2)],
        ZoneInfo(roads_time_zone(conn)),
    )
    if file.suffix.lower() == ".gpx":
        with writing_gpx(file) as gpx:
            _add_stops(gpx, legs, names, zone)
            _add_turns_and_line(gpx, legs, [leg.steps(conn) for leg in legs], names)
    else:
        write_rows(leg_rows(legs, names, zone), LEG_SCHEMA, file, layer="tour")


def leg_rows(
    legs: Sequence[Leg], names: Sequence[str], zone: ZoneInfo
) -> list[tuple[dict[str, Any], shapely.LineString]]:
    """A leg with no route has a line of no length, at its first stop."""
    rows = []
    for leg in legs:
        stands = dict.fromkeys(("length_m", "travel_time_s", "travel_time_mean_s"), None if leg.note else 0)
        fields = route_properties(leg.route) if leg.route else stands
        fields |= {
            "leg": leg.leg,
            "origin": names[leg.leg - 1],
            "destination": names[leg.leg],
            "note": leg.note,
        }
        fields |= {name: getattr(leg, name) and _stamp(getattr(leg, name), zone) for name in TIMES}
        line = leg.route.line if leg.route else shapely.LineString([leg.stops[0]] * 2)
        rows.append(({name: fields.get(name) for name in LEG_SCHEMA.names if name != LINE}, line))
    return rows


def _stamp(moment: datetime, zone: Any = UTC) -> str:
    return (
        (moment + timedelta(seconds=0.5))
        .astimezone(zone)
        .isoformat(timespec="seconds")
        .replace("+00:00", "Z")
    )


def _add_stops(gpx: Element, legs: Sequence[Leg], names: Sequence[str], zone: ZoneInfo) -> None:
    for name, arriving, leaving in zip(names, [None, *legs], [*legs, None], strict=True):
        times = {
            "arrive": arriving.arrive_at if arriving else None,
            "earliest": arriving.arrive_p10_at if arriving else None,
            "latest": arriving.arrive_p90_at if arriving else None,
            "leave": leaving.depart_at if leaving else None,
        }
        told = [f"{word} {moment.astimezone(zone):%H:%M}" for word, moment in times.items() if moment]
        first = times["arrive"] or times["leave"]
        place = arriving.stops[1] if arriving else legs[0].stops[0]
        described = "; ".join(filter(None, [", ".join(told), arriving.note if arriving else None]))
        gpx_point(gpx, "wpt", place, time=_stamp(first) if first else None, name=name, desc=described)


def _add_turns_and_line(
    gpx: Element, legs: Sequence[Leg], by_leg: list[list[Step]], names: Sequence[str]
) -> None:
    """A device announces the points of the route, and draws the track as it is."""
    route, track = SubElement(gpx, "rte"), SubElement(gpx, "trk")
    for parent in route, track:
        gpx_child(parent, "name", f"{names[0]} to {names[-1]}")
    for leg, steps in zip(legs, by_leg, strict=True):
        if not steps:
            continue
        segment, elapsed_s = SubElement(track, "trkseg"), 0.0
        for step in steps:
            start, *others = step.line.coords
            if step is steps[0] or step.is_turn:
                told = f"Leave {names[leg.leg - 1]}" if step is steps[0] else _turn(step)
                gpx_point(route, "rtept", start, time=_after(leg, elapsed_s), name=told)
            for place in [start, *others] if step is steps[0] else others:
                share = (
                    step.line.project(shapely.Point(place), normalized=True) if place != others[-1] else 1.0
                )
                gpx_point(segment, "trkpt", place, time=_after(leg, elapsed_s + share * step.travel_time_s))
            elapsed_s += step.travel_time_s
        gpx_point(route, "rtept", others[-1], time=_after(leg, elapsed_s), name=f"Arrive at {names[leg.leg]}")


def _after(leg: Leg, elapsed_s: float) -> str | None:
    return _stamp(leg.depart_at + timedelta(seconds=elapsed_s)) if leg.depart_at else None


def _turn(step: Step) -> str:
    side = "round" if step.is_u_turn else "right" if step.turn_angle_deg > 0 else "left"
    return f"Turn {side}" + (f" onto {step.name}" if step.name else "")
