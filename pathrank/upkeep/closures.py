"""Closures, on a newer map and in `pathrank status`."""

from pathrank.db import Connection, query

MOST_LISTED = 10


def carry_closures(conn: Connection) -> list[str]:
    """Lay them on the roads that are now stored. Returns a sentence for each that no longer covers one."""
    lapsed = conn.execute(query("closures.lay_again")).fetchall()
    conn.execute(query("closures.rename"))
    return [
        f"Closure {key} ({note or road_id or 'no note'}) no longer applies: this map has no road there."
        for key, road_id, note in lapsed
    ]


def describe_closures(conn: Connection) -> list[str]:
    rows = conn.execute(query("closures.current"), [MOST_LISTED]).fetchall()
    lines = [f"Closures now and in the next day: {rows[0][1]:,}, in local time."] if rows else []
    for key, _, speed_factor, both_ways, note, road, starts, ends in rows:
        state = f"at {speed_factor:.0%} of its speed" if speed_factor else "closed"
        parts = [state, "" if both_ways else "one way", starts and f"from {starts}", ends and f"until {ends}"]
        what = f"{road} is {' '.join(filter(None, parts))}" if road else "it covers no road of this map"
        lines.append(f"  {key:>9}  {what}" + (f" ({note})" if note else ""))
    return lines
