"""Which model is active: switching without a gap, and going back."""

from collections.abc import Sequence

from pathrank.db import Connection, exclusive, query, scalar
from pathrank.errors import PathRankError
from pathrank.rankers.models import Model, get_model
from pathrank.score.stored import DEFAULT_K, Scorer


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
        _switch(conn, get_model(conn, model.id), workers, by_hand=True)


def rollback(conn: Connection, *, workers: int | None = None) -> Model:
    """Return to the model that was active before this one, and pin it. Doing it again goes further back.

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
        if (earlier_id := get_model(conn).replaced_id) is None:
            raise PathRankError(
                "No model that was active before this one is stored. `pathrank models` lists the others."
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
    if winner and not get_model(conn).is_pinned:
        _switch(conn, winner, workers, by_hand=False)
    elif (
        models and scalar(conn, "SELECT _time_set()") == models[0].cost_set_id
    ):  # a baseline takes the newest times
        conn.execute(query("times.refresh"), [False])
    conn.execute(
        "UPDATE model SET verdict = %s WHERE id = ANY (%s::integer[])", [verdict, [one.id for one in models]]
    )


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
    params = {"old_id": active.id, "new_id": model.id, "with_trips": not (by_hand or is_update)}

    def catch_up(**changes: bool) -> None:
        rank_waiting(
            conn, model, conn.execute(query("versions.waiting"), params | changes).fetchall(), workers
        )

    catch_up()
    with conn.transaction():
        conn.execute(query("versions.hold_rankers"))
        catch_up(with_trips=False)  # what followers answered meanwhile
        if is_update:
            conn.execute(query("versions.hand_over_trips"), params)
        time_set_id = scalar(conn, "SELECT _time_set()")
        conn.execute("UPDATE model SET is_active = false, is_pinned = false WHERE is_active")
        replaced_id = model.replaced_id if is_rollback or model.id == active.id else active.id
        conn.execute(query("versions.activate"), [by_hand, replaced_id, model.id])
        if scalar(conn, "SELECT _time_set()") != time_set_id:
            conn.execute(query("times.refresh"), [not is_update])
