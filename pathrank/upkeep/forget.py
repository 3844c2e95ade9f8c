"""Delete trips with all that was derived from them, and find the models that learned from them."""

import os
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pathrank.db import Connection, exclusive, query, scalar
from pathrank.errors import PathRankError


@dataclass(frozen=True)
class ForgetReport:
    trips: int
    queries: int  # that were asked for the driver
    cost_sets: int
    deleted_models: list[str]
    stale_models: list[str]  # kept, though they learned from trips that are gone
    active_was_stale: bool
    is_dry_run: bool

    def __str__(self) -> str:
        deleted = "Would delete" if self.is_dry_run else "Deleted"
        lines = [f"{deleted} {self.trips:,} trip{'s' * (self.trips != 1)} with matches and rankings."]
        if self.queries:
            lines.append(f"{deleted} the queries that were asked for this driver ({self.queries:,}).")
        if self.cost_sets:
            lines.append(
                f"{deleted} the unused cost sets that learned from forgotten trips ({self.cost_sets:,})."
            )
        if self.deleted_models:
            lines.append(f"{deleted} the models {', '.join(self.deleted_models)}.")
            if self.active_was_stale:
                lines.append("The fastest route is active until you run `pathrank update`.")
        elif self.stale_models:
            lines.append(f"These models learned from forgotten trips: {', '.join(self.stale_models)}.")
            lines.append(
                "`pathrank update` learns afresh without them. Then delete the old models with "
                "`pathrank forget --models`."
            )
        else:
            lines.append("No model needs retraining.")
        return "\n".join(lines)


def forget(
    conn: Connection,
    *,
    driver: str | None = None,
    since: datetime | None = None,
    before: datetime | None = None,
    source: Path | str | None = None,
    models: bool = False,
    dry_run: bool = False,
) -> ForgetReport:
    """Delete the trips of a driver, of a period, or of a driver in a period; later loads leave them out.

    Parameters
    ----------
    conn
        From `connect`.
    driver
        The driver's id.
    since, before
        The period, with a time zone.
    source
        Instead, a file, folder or table whose load is undone, so that it can be loaded again.
    models
        Whether to delete the models that learned from any trip that is gone. If not, they keep serving, and are
        named.
    dry_run
        Whether only to say what would be deleted.

    Returns
    -------
    report
        What was deleted, and the `stale_models` that were kept.
    """
    driver = driver and unicodedata.normalize("NFC", driver.strip())  # as ingest stores it
    is_personal = any(choice is not None for choice in (driver, since, before))
    if driver == "" or (not is_personal and source is None and not models):
        raise PathRankError("Say what to forget: --driver, --since, --before, --source or --models.")
    if is_personal and source is not None:
        raise PathRankError("--source undoes a whole load. Give it without --driver, --since and --before.")
    if any(moment and not moment.tzinfo for moment in (since, before)):
        raise PathRankError("since and before need a time zone.")
    if since and before and since >= before:
        raise PathRankError("--since must be earlier than --before.")

    with exclusive(conn):
        with conn.transaction(force_rollback=dry_run):
            trips = queries = 0
            if is_personal or source is not None:
                source_ids = None if source is None else _source_ids(conn, source)
                chosen = {"driver": driver, "since": since, "before": before, "source_ids": source_ids}
                ((trips, touched_ids),) = conn.execute(query("forget.trips"), chosen)
                if trips:
                    conn.execute("DELETE FROM edge_use")  # the next update counts again
                queries = conn.execute(query("forget.asked_queries"), chosen).rowcount
                conn.execute(query("forget.emptied_sources"), [source_ids or touched_ids])
                conn.execute(
                    query("forget.remember" if is_personal else "forget.reopen_overlapping_sources"), chosen
                )
            cost_set_ids = scalar(conn, query("forget.stale_cost_sets"))
            stale = conn.execute(query("forget.stale_models"), [cost_set_ids]).fetchall()
            active_was_stale = any(is_active for _, _, is_active in stale)
            if models:
                conn.execute("DELETE FROM model WHERE id = ANY (%s::integer[])", [[row[0] for row in stale]])
                if active_was_stale:
                    conn.execute(query("forget.fall_back"))
            cost_sets = conn.execute(query("forget.unneeded_cost_sets"), [cost_set_ids]).rowcount
        if not dry_run:
            conn.execute(
                "ANALYZE trip, route_query, matched_path, driven_route"
            )  # statistics hold sample values
    names = list(dict.fromkeys(name for _, name, _ in stale))
    return ForgetReport(
        trips, queries, cost_sets, names if models else [], [] if models else names, active_was_stale, dry_run
    )


def _source_ids(conn: Connection, source: Path | str) -> list[int]:
    path = str(Path(source).resolve())
    ids = scalar(conn, query("forget.find_sources"), {"names": [str(source), path], "folder": path + os.sep})
    if not ids or not str(source):
        raise PathRankError(f"No trips were loaded from {source}. Their sources are in pathrank.trip_source.")
    return ids
