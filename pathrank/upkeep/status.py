"""What a database holds, in a few lines."""

from pathrank.costs.times.errors import describe_times
from pathrank.db import Connection, query, scalar
from pathrank.ingest.roads.store import stored_vehicle
from pathrank.rankers.models import describe_active, find_model, get_model
from pathrank.upkeep.quality import describe_quality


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
    lines.append("Models, with the first route's similarity on held-out trips:")
    for name, is_active, top1, ranked in conn.execute(query("status.models")):
        figure = "-" if top1 is None else f"{top1:.3f}"
        lines.append(
            f"  {name:<20}{figure:>6}  {ranked:>9,} queries ranked{'  (active)' if is_active else ''}"
        )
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
    if offenders := scalar(conn, query("roads.trips_on_forbidden_roads")):
        lines.append(
            f"Trips that drove where the vehicle may not: {offenders:,}. See pathrank.forbidden_passage."
        )
    return "\n".join(lines)


def list_models(conn: Connection) -> str:
    get_model(conn)
    lines = [f"{'id':>5}  {'name':<20}{'stored':<18}{'trips':>9}{'top1':>7}{'in use':>8}"]
    for model_id, name, stored, trips, *figures, mark in conn.execute(query("versions.list")):
        held_out, in_use = ("-" if figure is None else f"{figure:.3f}" for figure in figures)
        lines.append(
            f"{model_id:>5}  {name:<20}{stored:<18}{trips:>9,}{held_out:>7}{in_use:>8}  {mark}".rstrip()
        )
    lines.append(
        "top1 is from test trips at the last full training; in use, from the new trips that came while it was active."
    )
    return "\n".join(lines)
