"""Which model is active: switching without a gap, and going back."""

from collections.abc import Sequence

from pathrank.db import Connection, exclusive, query, scalar
from pathrank.errors import PathRankError
from pathrank.rankers.models import Model, get_model
from pathrank.score.stored import DEFAULT_K, Scorer
from pathrank.upkeep.stale import delete_succeeded, stale_ids


def activate(conn: Connection, model: Model, *, workers: int | None = None) -> None:
    """Make a model the one that ranks by default, and pin it, so that no update replaces it.

    Parameters
    ----------
    conn
        From `connect`.
    model
        From `get_model`. It ranks the asked queries before it takes over.
    workers
        Batches to work on at once; by default one a core.
    """
    with exclusive(conn):
        if stale_ids(conn, [model.id]):
            raise PathRankError(
                f"Model {model.name!r} (id {model.id}) learned from trips that are gone, so it cannot be chosen. "
                "`pathrank update` learns afresh without them."
            )
        _switch(conn, get_model(conn, model.id), workers, by_hand=True)


def rollback(conn: Connection, *, workers: int | None = None) -> Model:
    """Return to the model that was active before this one, and pin it. Doing it again goes further back.

    Versions that learned from forgotten trips are passed over.

    Parameters
    ----------
    conn
        From `connect`.
    workers
        Batches to work on at once; by default one a core.

    Returns
    -------
    model
        The one that is now active.
    """
    with exclusive(conn):
        earlier_id, stale = get_model(conn).replaced_id, stale_ids(conn)
        while earlier_id in stale:
            stale.remove(earlier_id)
            earlier_id = get_model(conn, earlier_id).replaced_id
        if earlier_id is None or stale_ids(conn, [earlier_id]):
            raise PathRankError(
                "No model that was active before this one, and knows no forgotten trip, is stored. `pathrank models` "
                "lists the others, and `pathrank update` learns afresh without forgotten trips."
            )
        _switch(conn, get_model(conn, earlier_id), workers, by_hand=True, is_rollback=True)
        return get_model(conn)


def unpin(conn: Connection) -> None:
    """Let updates replace the active model again.

    Parameters
    ----------
    conn
        From `connect`.
    """
    conn.execute("UPDATE model SET is_pinned = false WHERE is_pinned")


def conclude(
    conn: Connection, models: Sequence[Model], winner: Model | None, verdict: str, workers: int | None
) -> None:
    """Let the winner among new models take over, unless the active one is pinned, and record why."""
    active = get_model(conn)
    if winner and not active.is_pinned:
        _switch(conn, winner, workers, by_hand=False)
    elif (
        models and scalar(conn, "SELECT _time_set()") == models[0].cost_set_id
    ):  # a baseline takes the newest times
        conn.execute(query("times.refresh"), {"with_trips": False, "with_departed": False})
    conn.execute(
        "UPDATE model SET verdict = %s WHERE id = ANY (%s::integer[])", [verdict, [one.id for one in models]]
    )
    delete_succeeded(conn, active.id)


def rank_waiting(
    conn: Connection, model: Model, waiting: Sequence[tuple[int, list[int]]], workers: int | None
) -> None:
    """Rank groups of queries, each with at least as many routes as it had."""
    if waiting:
        scorer = Scorer(conn, model)
        for k, query_ids in waiting:
            scorer.rank(conn, query_ids, max(k, DEFAULT_K), workers)


def _switch(
    conn: Connection, model: Model, workers: int | None, *, by_hand: bool, is_rollback: bool = False
) -> None:
    """What the active model has answered is answered by the new one first, so `current_ranking` never has a gap."""
    active = get_model(conn)
    # Between updates of one training, trips keep their rankings: ranking thousands again would dwarf a day's work.
    is_update = model.held_out_id is not None and model.held_out_id == active.held_out_id
    is_update = is_update and not stale_ids(conn, [active.id])
    # Queries that have departed keep their ranking too, unless the user asks for another kind of model.
    with_departed = by_hand and model.name != active.name
    params = {
        "old_id": active.id,
        "new_id": model.id,
        "with_trips": not (by_hand or is_update),
        "with_departed": with_departed,
    }

    def catch_up(**changes: bool) -> None:
        rank_waiting(
            conn, model, conn.execute(query("versions.waiting"), params | changes).fetchall(), workers
        )

    catch_up()
    with conn.transaction():
        conn.execute(query("versions.hold_rankers"))
        catch_up(with_trips=False)  # what followers answered meanwhile
        conn.execute(query("versions.hand_over"), params | {"of_trips": is_update})
        time_set_id = scalar(conn, "SELECT _time_set()")
        conn.execute("UPDATE model SET is_active = false, is_pinned = false WHERE is_active")
        replaced_id = model.replaced_id if is_rollback or model.id == active.id else active.id
        conn.execute(query("versions.activate"), [by_hand, replaced_id, model.id])
        if scalar(conn, "SELECT _time_set()") != time_set_id:
            conn.execute(
                query("times.refresh"), {"with_trips": not is_update, "with_departed": with_departed}
            )
