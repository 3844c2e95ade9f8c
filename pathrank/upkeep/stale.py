"""Stale models: those that learned from trips, or fixes, that have since been forgotten."""

from collections.abc import Collection

from pathrank.db import Connection, query, scalar
from pathrank.progress import say


def stale_ids(conn: Connection, among: Collection[int] | None = None) -> list[int]:
    return scalar(conn, query("forget.stale_models"), {"among": None if among is None else list(among)})


def unpin_if_stale(conn: Connection) -> bool:
    """Returns whether the active model is stale."""
    is_stale = bool(stale_ids(conn, scalar(conn, "SELECT ARRAY(SELECT id FROM model WHERE is_active)")))
    if is_stale and conn.execute("UPDATE model SET is_pinned = false WHERE is_pinned").rowcount:
        say("The active model learned from trips that are gone, so it is pinned no longer.")
    return is_stale


def delete_succeeded(conn: Connection, replaced_id: int | None = None) -> None:
    """Delete the stale models that have a sound one of their name, and the one just replaced if that is stale."""
    if stale := stale_ids(conn):
        params = {"stale_ids": stale, "replaced_id": replaced_id}
        delete_models(conn, scalar(conn, query("forget.succeeded_models"), params))


def delete_models(conn: Connection, model_ids: list[int]) -> int:
    """Returns how many cost sets went too: their own, and all unused ones that learned from trips that are gone."""
    for model_id in model_ids:
        conn.execute(query("forget.skip_in_rollbacks"), {"id": model_id})
    own_set_ids = scalar(conn, query("forget.delete_models"), [model_ids])
    return conn.execute(query("forget.unneeded_cost_sets"), [own_set_ids]).rowcount
