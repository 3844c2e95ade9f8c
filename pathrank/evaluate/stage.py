"""Choose the models and the trips, refuse what a model saw, and store the figures."""

from collections.abc import Sequence

import numpy as np
from psycopg.types.json import Jsonb
from scipy.spatial import KDTree

from pathrank.arrays import Bools, Floats, Ints
from pathrank.candidates.stage import search_trips
from pathrank.costs.times.errors import describe_times, held_out_time_errors
from pathrank.db import Connection, exclusive, query, scalar
from pathrank.db.bulk import id_list
from pathrank.errors import PathRankError
from pathrank.evaluate.report import SAME_END_M, Evaluation
from pathrank.evaluate.trial import Trial, try_rankers
from pathrank.history.plan import make_plan
from pathrank.history.routes import History
from pathrank.history.splits import TEST
from pathrank.network.graph import load_graph, to_metres
from pathrank.progress import progress
from pathrank.rankers.models import Model, get_model, held_out_twin
from pathrank.rankers.registry import load_ranker


def evaluate(
    conn: Connection,
    names: Sequence[str] = (),
    *,
    against: str = "fastest",
    most_trips: int | None = None,
    trip_names: Sequence[str] = (),
    workers: int | None = None,
) -> Evaluation:
    """Judge models on test trips. A refitted model is judged by its twin that saw none of them.

    Parameters
    ----------
    conn
        From `connect`.
    names
        The models; by default all.
    against
        The model that each is compared with.
    most_trips
        Fewer than the usual 2,000 of the test split.
    trip_names
        These trips instead. Unless they are named, the figures go into `model.figures -> 'evaluation'`.
    workers
        Batches to work on at once; by default one a core.

    Returns
    -------
    evaluation
        It prints as tables, and `as_json()` has every figure with its interval.
    """
    with exclusive(conn):
        names = names or [name for (name,) in conn.execute(query("evaluate.model_names"))]
        models = {name: get_model(conn, name) for name in [against, *names]}
        twins = {name: held_out_twin(conn, model) for name, model in models.items()}
        plan = make_plan(conn)
        trip_ids = np.sort(_named_trips(conn, trip_names) if trip_names else plan.test[:most_trips])
        for name, twin in twins.items():
            _refuse_seen_trips(conn, name, twin, trip_ids)
        trials = _try_models(conn, twins, trip_ids, workers)
        known_ends, times = (
            _have_known_ends(conn, plan.history, trip_ids),
            held_out_time_errors(conn, trip_ids),
        )
        evaluation = Evaluation(trials, against, known_ends, times, describe_times(conn, times))
        if not trip_names:
            with conn.transaction():
                for name, model in models.items():
                    figures = Jsonb({"evaluation": evaluation.heading() | evaluation.figures(name)})
                    # An update's version has figures of other trips.
                    is_its_own = model.held_out_id is None or "test" in model.figures
                    conn.execute(
                        query("models.add_figures"), [figures, [twins[name].id, *[model.id] * is_its_own]]
                    )
        return evaluation


def _named_trips(conn: Connection, trip_names: Sequence[str]) -> Ints:
    found = conn.execute(query("evaluate.named_trips"), [list(trip_names)]).fetchall()
    if missing := set(trip_names) - {name for _, name in found}:
        raise PathRankError(
            f"No usable trip is named {min(missing)!r}. See status and reason in pathrank.trip."
        )
    return np.array([trip_id for trip_id, _ in found], np.int64)


def _refuse_seen_trips(conn: Connection, name: str, model: Model, trip_ids: Ints) -> None:
    ((count, example),) = conn.execute(
        query("evaluate.seen"), {"model_id": model.id, "trip_ids": trip_ids.tolist()}
    )
    if count:
        raise PathRankError(
            f"Model {name!r} saw {count:,} of these {len(trip_ids):,} trips, such as {example!r}, so its "
            "figures would be flattered. Choose trips whose split is 'test', or train it again."
        )


def _try_models(
    conn: Connection, models: dict[str, Model], trip_ids: Ints, workers: int | None
) -> dict[str, Trial]:
    common = search_trips(conn, get_model(conn, "fastest").candidate_set_id, trip_ids, workers=workers)
    set_ids = dict.fromkeys(model.candidate_set_id for model in models.values())
    searched = [search_trips(conn, set_id, trip_ids, workers=workers) for set_id in set_ids]
    trials: dict[str, Trial] = {}
    with progress("Evaluating", len(models)) as advance:
        for own in searched:
            names = [name for name, model in models.items() if model.candidate_set_id == own.candidate_set_id]
            rankers = [load_ranker(conn, models[name]) for name in names]
            trials |= zip(names, try_rankers(conn, rankers, own, common.candidate_set_id), strict=True)
            advance(len(names))
    return {name: trials[name] for name in models}


def _have_known_ends(conn: Connection, history: History, trip_ids: Ints) -> Bools:
    """Whether some other trip, from outside the test split, starts and ends where each of these does."""
    graph = load_graph(conn)

    def ends_m(of_trips: Ints) -> Floats:
        packed = scalar(conn, query("evaluate.ends"), [id_list(of_trips)])
        lon_lat = np.frombuffer(packed or b"", ">f8").reshape(-1, 2).astype(np.float64)
        return to_metres(graph.centre_lon, graph.centre_lat, lon_lat).reshape(-1, 4)

    past = KDTree(ends_m(np.setdiff1d(history.trip_id[history.split != TEST], trip_ids)))
    return past.query(ends_m(trip_ids), p=np.inf, distance_upper_bound=SAME_END_M)[0] < np.inf
