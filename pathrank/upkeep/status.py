"""What a database holds, in a few lines."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from psycopg.rows import dict_row, namedtuple_row

from pathrank.costs.times.errors import describe_times
from pathrank.db import Connection, query, scalar
from pathrank.history.shares import describe_surplus
from pathrank.ingest.listing import describe_set_aside, listed
from pathrank.ingest.roads.store import stored_vehicle
from pathrank.rankers.models import describe_active, find_model, get_model
from pathrank.upkeep.closures import describe_closures
from pathrank.upkeep.last_update import last_update
from pathrank.upkeep.quality import recent_quality
from pathrank.upkeep.stale import stale_ids

Record = dict[str, Any]
NOT_MATCHED = "not matched yet"


def describe(conn: Connection) -> str:
    roads = conn.execute(query("status.roads")).fetchone()
    if roads is None:
        return "No roads are loaded. Next: pathrank run ROADS TRIPS, or pathrank demo."
    source, time_zone, edges, turns = roads
    lines = [
        f"Roads: {edges:,} edges and {turns:,} turns from {source}; time zone {time_zone}.",
        f"Vehicle: {stored_vehicle(conn)}.",
        describe_trips(conn),
    ]
    if last_trip_at := scalar(conn, query("status.last_trip")):
        lines.append(f"Last trip: {_local(last_trip_at, _zone(conn))}.")
    lines += [_describe_last_update(conn), *describe_set_aside(files_set_aside(conn))]
    lines += describe_closures(conn)
    lines.append("Models, with the first route's similarity on trips that they had not seen:")
    for model in _models(conn):
        if model.is_active or model.is_newest:
            figure = _figure(model.in_trial if model.on_test is None else model.on_test)
            marks = "  (active)" * model.is_active + "  in its update's trial" * (model.in_trial is not None)
            lines.append(f"  {model.name:<20}{figure:>6}  {model.ranked:>9,} queries ranked{marks}")
    if (active := find_model(conn)) and active.is_pinned:
        lines.append(describe_active(active))
    lines += filter(None, [describe_times(conn), str(recent_quality(conn))])
    if step := scalar(conn, query("status.next_step")):
        lines.append(f"Next: pathrank {step}")
    return "\n".join(lines)


def find_problems(conn: Connection) -> list[str]:
    """What someone should look into."""
    update = last_update(conn)
    failure = [_describe_last_update(conn)] if update and update.has_failed else []
    return [*failure, *describe_set_aside(files_set_aside(conn)), *recent_quality(conn).warnings]


def status_record(conn: Connection) -> Record:
    """The same for scripts. Every key is there from the start, with null for what is not."""
    roads = conn.cursor(row_factory=dict_row).execute(query("status.roads")).fetchone()
    counts, update = conn.execute(query("status.trips")).fetchall(), last_update(conn)
    return {
        "roads": roads and roads | {"vehicle": str(stored_vehicle(conn))},
        "trips": sum(count for *_, count in counts),
        "usable_trips": sum(count for status, _, count in counts if status == "usable"),
        "other_trips": {
            reason or NOT_MATCHED: count for status, reason, count in counts if status != "usable"
        },
        "last_trip_at": scalar(conn, query("status.last_trip")),
        "last_update": update._asdict() if update else None,
        "active_model": next((model for model in model_records(conn) if model["is_active"]), None),
        "quality": recent_quality(conn).last_day,
        "set_aside": files_set_aside(conn),
        "problems": find_problems(conn),
        "next_step": scalar(conn, query("status.next_step")) if roads else "run ROADS TRIPS",
    }


def files_set_aside(conn: Connection) -> list[str]:
    return [problem for *_, problem in conn.execute(query("loads.waiting_aside"))]


def _describe_last_update(conn: Connection) -> str:
    if (update := last_update(conn)) is None:
        return "Last update: none yet."
    ending = f": {update.error}" if update.error else "."
    return f"Last update: started {_local(update.started_at, _zone(conn))}, {update.outcome}{ending}"


def describe_trips(conn: Connection) -> str:
    counts = conn.execute(query("status.trips")).fetchall()
    total = sum(count for *_, count in counts)
    usable = sum(count for status, _, count in counts if status == "usable")
    lines = [
        f"Trips: {usable:,} of {total:,} are usable ({usable / total:.0%})." if total else "Trips: none."
    ]
    lines += [
        f"  {count:>9,}  {reason or NOT_MATCHED}" for status, reason, count in counts if status != "usable"
    ]
    if surplus := scalar(conn, "SELECT count(*) FROM trip WHERE is_surplus AND status = 'usable'"):
        lines.append(describe_surplus(surplus))
    if offenders := scalar(conn, query("roads.trips_on_forbidden_roads")):
        lines.append(
            f"Trips that drove where the vehicle may not: {offenders:,}. See pathrank.forbidden_passage."
        )
    return "\n".join(lines)


def model_records(conn: Connection) -> list[Record]:
    stale = stale_ids(conn)
    return [
        {
            **{
                name: getattr(model, name)
                for name in ("id", "name", "created_at", "trips", "is_active", "is_pinned")
            },
            "is_rollback_target": bool(model.is_before_active) and model.id not in stale,
            "knows_forgotten_trips": model.id in stale,
            "top1": model.on_test,
            "top1_in_trial": model.in_trial,
            "top1_in_use": model.in_use,
            "ranked_queries": model.ranked,
        }
        for model in _models(conn)
    ]


def load_records(conn: Connection) -> list[Record]:
    return conn.cursor(row_factory=dict_row).execute(query("loads.list")).fetchall()


def list_models(conn: Connection) -> str:
    get_model(conn)
    stale = stale_ids(conn)
    lines = [f"{'id':>5}  {'name':<20}{'stored':<18}{'trips':>9}{'top1':>7}{'trial':>7}{'in use':>8}"]
    for model in _models(conn):
        marks = {
            "active": model.is_active,
            "pinned": model.is_pinned,
            "knows forgotten trips": model.id in stale,
            "rollback returns to it": model.is_before_active and model.id not in stale,
        }
        figures = f"{_figure(model.on_test):>7}{_figure(model.in_trial):>7}{_figure(model.in_use):>8}"
        line = f"{model.id:>5}  {model.name:<20}{model.stored:<18}{model.trips:>9,}{figures}"
        lines.append(f"{line}  {', '.join(mark for mark, applies in marks.items() if applies)}".rstrip())
    lines.append(
        "top1 is from the test trips of a full training; trial, from the new trips that an update held out; in use, "
        "from those that came while it was active."
    )
    return "\n".join(lines)


def list_loads(conn: Connection) -> str:
    zone = _zone(conn)
    lines = [f"{'id':>5}  {'time':<18}{'trips':>9}  sources"]
    for load_id, loaded_at, trips, names, options, undone_count, problems in conn.execute(
        query("loads.list")
    ):
        undone = f"{undone_count:,} of them undone" if undone_count < len(names) else "undone"
        parts = [
            listed([name or "(name withheld)" for name in names]),
            *options,
            f"({undone})" * bool(undone_count),
        ]
        lines.append(
            f"{load_id:>5}  {_local(loaded_at, zone):<18}{trips:>9,}  {'  '.join(filter(None, parts))}".rstrip()
        )
        lines += [f"{'':>36}Set aside: {problem}" for problem in problems]
    return "\n".join(lines) if lines[1:] else "No trips have been loaded."


def _models(conn: Connection) -> list[Any]:
    return conn.cursor(row_factory=namedtuple_row).execute(query("versions.list")).fetchall()


def _zone(conn: Connection) -> ZoneInfo:
    return ZoneInfo(scalar(conn, "SELECT coalesce((SELECT time_zone FROM network), 'UTC')"))


def _local(moment: datetime, zone: ZoneInfo) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M}"


def _figure(top1: float | None) -> str:
    return "-" if top1 is None else f"{top1:.3f}"
