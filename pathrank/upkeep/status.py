"""What a database holds, in a few lines."""

from typing import Any

from psycopg.rows import namedtuple_row

from pathrank.costs.times.errors import describe_times
from pathrank.db import Connection, query, scalar
from pathrank.history.shares import describe_surplus
from pathrank.ingest.listing import describe_set_aside, listed
from pathrank.ingest.roads.store import stored_vehicle
from pathrank.rankers.models import describe_active, find_model, get_model
from pathrank.upkeep.quality import describe_quality
from pathrank.upkeep.stale import stale_ids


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
    lines += describe_set_aside([problem for *_, problem in conn.execute(query("loads.waiting_aside"))])
    lines.append("Models, with the first route's similarity on trips that they had not seen:")
    for model in _models(conn):
        if model.is_active or model.is_newest:
            figure = _figure(model.in_trial if model.on_test is None else model.on_test)
            marks = "  (active)" * model.is_active + "  in its update's trial" * (model.in_trial is not None)
            lines.append(f"  {model.name:<20}{figure:>6}  {model.ranked:>9,} queries ranked{marks}")
    if (active := find_model(conn)) and active.is_pinned:
        lines.append(describe_active(active))
    lines += filter(None, [describe_times(conn), describe_quality(conn)])
    if step := scalar(conn, query("status.next_step")):
        lines.append(f"Next: pathrank {step}")
    return "\n".join(lines)


def describe_trips(conn: Connection) -> str:
    counts = conn.execute(query("status.trips")).fetchall()
    total = sum(count for *_, count in counts)
    usable = sum(count for status, _, count in counts if status == "usable")
    lines = [
        f"Trips: {usable:,} of {total:,} are usable ({usable / total:.0%})." if total else "Trips: none."
    ]
    lines += [
        f"  {count:>9,}  {reason or 'not matched yet'}"
        for status, reason, count in counts
        if status != "usable"
    ]
    if surplus := scalar(conn, "SELECT count(*) FROM trip WHERE is_surplus AND status = 'usable'"):
        lines.append(describe_surplus(surplus))
    if offenders := scalar(conn, query("roads.trips_on_forbidden_roads")):
        lines.append(
            f"Trips that drove where the vehicle may not: {offenders:,}. See pathrank.forbidden_passage."
        )
    return "\n".join(lines)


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
    lines = [f"{'id':>5}  {'time':<18}{'trips':>9}  sources"]
    for load_id, time, trips, names, options, undone_count, problems in conn.execute(query("loads.list")):
        undone = f"{undone_count:,} of them undone" if undone_count < len(names) else "undone"
        parts = [
            listed([name or "(name withheld)" for name in names]),
            *options,
            f"({undone})" * bool(undone_count),
        ]
        lines.append(f"{load_id:>5}  {time:<18}{trips:>9,}  {'  '.join(filter(None, parts))}".rstrip())
        lines += [f"{'':>36}Set aside: {problem}" for problem in problems]
    return "\n".join(lines) if lines[1:] else "No trips have been loaded."


def _models(conn: Connection) -> list[Any]:
    return conn.cursor(row_factory=namedtuple_row).execute(query("versions.list")).fetchall()


def _figure(top1: float | None) -> str:
    return "-" if top1 is None else f"{top1:.3f}"
