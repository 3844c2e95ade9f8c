"""How far learned times are off, on trips that they did not see."""

from psycopg.types.json import Jsonb

from pathrank.arrays import Ints
from pathrank.db import Connection, query, scalar

Figures = dict[str, float]


def time_errors(conn: Connection, cost_set_id: int, trip_ids: Ints | None = None) -> Figures:
    """Along the paths of test trips, or of those given. A figure that does not apply is left out."""
    params = {"cost_set_id": cost_set_id, "trip_ids": None if trip_ids is None else trip_ids.tolist()}
    return scalar(conn, query("times.errors"), params)


def store_time_errors(conn: Connection, cost_set_id: int) -> None:
    conn.execute(query("times.store_errors"), [Jsonb(time_errors(conn, cost_set_id)), cost_set_id])


def held_out_time_errors(conn: Connection, trip_ids: Ints) -> Figures:
    ((*_, cost_set_id, _),) = conn.execute(query("times.state"))
    return time_errors(conn, cost_set_id, trip_ids) if cost_set_id else {"timed_trips": 0}


def describe_times(conn: Connection, figures: Figures | None = None) -> str:
    """By default, with the figures of the last full training."""
    ((are_learned, could_be, _, stored),) = conn.execute(query("times.state"))
    when, figures = (" of the last full training", stored) if figures is None else ("", figures)
    if could_be and not are_learned:
        return "Travel times have no range yet. The next `pathrank update` with new trips learns them anew."
    if not are_learned:
        return "No travel times were learned, which takes trips with times. They are those from ingest, with no range."
    if not figures or not figures["timed_trips"]:
        return "Travel times are learned, but have not been judged on test trips."
    text = (
        f"Travel times are off by {figures['error']:.0%} ({figures['error_s']:.0f} s) on "
        f"{figures['timed_trips']:,} test trips{when}, and those from ingest by {figures['ingest_error']:.0%}."
    )
    if "covered" not in figures:
        return f"{text} Too few trips have times to give a range."
    return f"{text} The range from p10 to p90 covers {figures['covered']:.0%} of them."
