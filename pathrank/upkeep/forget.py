"""Delete trips with all that was derived from them, and find the models that learned from them."""

import unicodedata
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from pathrank.db import Connection, exclusive, query, scalar
from pathrank.errors import PathRankError
from pathrank.ingest.trips.undo import find_load, take_back_fixes
from pathrank.ingest.trips.withholding import withhold_names
from pathrank.upkeep.positions import forget_positions
from pathrank.upkeep.stale import delete_models, stale_ids


@dataclass(frozen=True)
class ForgetReport:
    trips: int = 0
    queries: int = 0  # that were asked for the driver
    cost_sets: int = 0
    deleted_models: list[str] = field(default_factory=list)
    # Kept, though they learned from trips that are gone.
    stale_models: list[str] = field(default_factory=list)
    active_was_stale: bool = False
    is_dry_run: bool = False
    load_id: int | None = None  # that was undone, in whole or in part
    shortened_trips: int = 0  # that lost its fixes and kept others
    is_of_table: bool = False
    positions: int = 0
    journeys: int = 0

    def __str__(self) -> str:
        deleted = "Would delete" if self.is_dry_run else "Deleted"
        lines = [f"{deleted} {self.trips:,} trip{'s' * (self.trips != 1)} with matches and rankings."]
        if self.load_id:
            lines.insert(0, f"{'Would undo' if self.is_dry_run else 'Undid'} load {self.load_id}.")
        if self.shortened_trips:
            lines.append(f"{deleted} its fixes in {self.shortened_trips:,} trips that have others too.")
        if self.is_of_table:
            lines.append(
                "The next load of the table reads these rows again. To keep them out, delete them there, or forget "
                "their driver or period."
            )
        if self.positions or self.journeys:
            lines.append(
                f"{deleted} {self.positions:,} positions and {self.journeys:,} journeys, with their traffic."
            )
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
                "`pathrank update` learns afresh without them, and deletes each once it has a successor."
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
    load: int | str | None = None,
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
        Instead, a file, folder or table whose newest load is undone, so that it can be loaded again.
    models
        Whether to delete the models that learned from any trip that is gone. If not, they are named, and the
        active one serves until the next update.
    dry_run
        Whether only to say what would be deleted.
    load
        Instead, the id of a load to undo, or "last" for the newest that added trips.

    Returns
    -------
    report
        What was deleted, and the `stale_models` that were kept.
    """
    driver = driver and unicodedata.normalize("NFC", driver.strip())  # as ingest stores it
    is_personal = any(choice is not None for choice in (driver, since, before))
    choices = is_personal + (source is not None) + (load is not None)
    if driver == "" or not (choices or models):
        raise PathRankError("Say what to forget: --driver, --since, --before, --load, --source or --models.")
    if choices > 1:
        raise PathRankError(
            "--load and --source undo a load. Give either alone, without --driver, --since and --before."
        )
    with exclusive(conn):
        with conn.transaction(force_rollback=dry_run):
            report = ForgetReport()
            if is_personal:
                report = _forget_trips(conn, driver, since, before)
            elif choices:
                report = _undo_load(conn, load, source)
            if report.trips or report.shortened_trips:
                conn.execute("DELETE FROM edge_use")  # the next update counts again
            report = _with_stale_models(conn, report, delete=models)
        if not dry_run:  # statistics hold sample values
            conn.execute(query("forget.analyze"))
    return replace(report, is_dry_run=dry_run)


def _forget_trips(
    conn: Connection, driver: str | None, since: datetime | None, before: datetime | None
) -> ForgetReport:
    if any(moment and not moment.tzinfo for moment in (since, before)):
        raise PathRankError("since and before need a time zone.")
    if since and before and since >= before:
        raise PathRankError("--since must be earlier than --before.")
    chosen = {"driver": driver, "since": since, "before": before, "source_ids": None}
    ((trips, emptied_ids),) = conn.execute(query("forget.trips"), chosen)
    queries = conn.execute(query("forget.asked_queries"), chosen).rowcount
    conn.execute(query("forget.remember"), chosen)
    withhold_names(conn, emptied_ids)
    conn.execute(query("update.withhold_error"))
    positions, journeys = forget_positions(conn, driver, since, before)
    return ForgetReport(trips, queries, positions=positions, journeys=journeys)


def _undo_load(conn: Connection, load: int | str | None, source: Path | str | None) -> ForgetReport:
    load_id, source_ids, is_of_table = find_load(conn, load, source)
    shortened = take_back_fixes(conn, source_ids)
    chosen = {"driver": None, "since": None, "before": None, "source_ids": source_ids}
    trips = scalar(conn, query("forget.trips"), chosen)
    conn.execute(query("loads.mark_undone"), chosen | {"load_id": load_id, "shortened_ids": shortened})
    withhold_names(conn)
    return ForgetReport(trips, load_id=load_id, shortened_trips=len(shortened), is_of_table=is_of_table)


def _with_stale_models(conn: Connection, report: ForgetReport, *, delete: bool) -> ForgetReport:
    stale = stale_ids(conn)
    ((names, active_was_stale),) = conn.execute(query("forget.model_names"), [stale])
    names, cost_sets = list(dict.fromkeys(names)), delete_models(conn, stale if delete else [])
    if delete and active_was_stale:
        conn.execute(query("forget.fall_back"))
    report = replace(report, cost_sets=cost_sets, active_was_stale=active_was_stale)
    return replace(report, deleted_models=names) if delete else replace(report, stale_models=names)
