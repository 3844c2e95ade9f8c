"""The next versions of `costs` and `default`, from the last ones and the trips that they have not seen."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.torch import save

from pathrank.arrays import Bools, Ints
from pathrank.candidates.stage import Searched, candidate_set, search_trips
from pathrank.costs.sets import Costs, store_costs
from pathrank.costs.times.timings import load_pieces
from pathrank.costs.travel_times import learn_travel_times, with_times
from pathrank.costs.updating import age_weights, follow_routes, follow_times
from pathrank.db import Connection, query, scalar
from pathrank.evaluate.measures import Lead
from pathrank.evaluate.promotion import Claim, Outcome, may_judge, objection, record_of
from pathrank.history.plan import MOST_FITTED_TRIPS, MOST_TRAINING_TRIPS, Plan
from pathrank.history.routes import History, count_trips, load_history
from pathrank.network.graph import load_graph
from pathrank.rankers.base import Ranker
from pathrank.rankers.default.features import FeatureMaker
from pathrank.rankers.default.network import SequenceNetwork
from pathrank.rankers.default.sequence import SequenceRanker, load_precedents
from pathrank.rankers.models import Model, find_model, get_model, store_model, trips_seen
from pathrank.rankers.registry import load_ranker
from pathrank.seeding import repeatable
from pathrank.train.loop import Schedule, fitted_once_more
from pathrank.train.prepared import PreparedBatches

# Searching is the dearest step, so one sample of the new trips scores the model, tunes it and tries the challenger.
MOST_SEARCHED_TRIPS, TRIPS_TO_ONE_HELD_OUT = 1000, 3
EARLIER_DAYS, FEWEST_EARLIER_ROUTES, MOST_EARLIER_ROUTES = 5, 60, 300
LEAD_OVER_COSTS = "lead_over_costs"  # among the figures of `default`
SCHEDULE = Schedule(learning_rate=0.002)


class Novelty(NamedTuple):
    """By route of the history."""

    is_unseen: Bools
    is_new: Bools  # unseen, or changed since it was seen


class Successors(NamedTuple):
    models: list[Model]  # `costs` and `default`; none if the challenger did worse
    verdict: str


def novelty(conn: Connection, model: Model, history: History) -> Novelty:
    is_unseen = ~np.isin(history.trip_id, trips_seen(conn, model))
    learned_s = scalar(conn, "SELECT date_part('epoch', created_at) FROM model WHERE id = %s", [model.id])
    return Novelty(is_unseen, is_unseen | (history.rematched_s > learned_s))


def model_pair(conn: Connection, model: Model) -> list[Model]:
    """The `costs` and the `default` that were stored with it."""
    return [get_model(conn, one) for one in scalar(conn, query("update.pair"), [model.candidate_set_id])]


def lead_over_costs(network: Model) -> Lead:
    """On the new trips that came while `costs` was active, since the last full training."""
    return Lead(**network.figures.get(LEAD_OVER_COSTS, {}))


def train_successors(conn: Connection, base: Model, plan: Plan, workers: int | None) -> Successors:
    """A challenger learns from most of the new trips, and meets `base` on the rest. Only then are all learned."""
    history, digest = plan.history, plan.final.digest("update of", base.id)
    costs, network = model_pair(conn, base)
    if stored := list(
        filter(None, (find_model(conn, name=one.name, fingerprint=digest) for one in (costs, network)))
    ):
        return Successors(stored, stored[-1].verdict or "")
    is_unseen, is_new = novelty(conn, base, history)
    unseen = history.sample(is_unseen, MOST_SEARCHED_TRIPS)
    held_out, earlier = _trial_trips(history, unseen, ~is_new)
    search_trips(conn, base.candidate_set_id, np.r_[unseen, earlier], workers=workers)
    by_costs, by_network = load_ranker(conn, costs), load_ranker(conn, network)
    assert isinstance(by_network, SequenceRanker)
    record = partial(record_of, conn, history=history, workers=workers)
    figures: dict[str, dict[str, Any]] = {costs.name: {}, network.name: {}}
    if base.kind == "costs":
        records = (record(one, base.candidate_set_id, trip_ids=unseen) for one in (by_network, by_costs))
        figures[network.name][LEAD_OVER_COSTS] = (
            lead_over_costs(network).pooled(Outcome.of(*records).routes)._asdict()
        )
    store_set = partial(_store_set, conn, base, by_network.features.costs[base.cost_set_id], digest=digest)

    with repeatable(seed=0):
        tuned, training = by_network.network, unseen[~np.isin(unseen, held_out)]
        if network.settings["epochs"] and len(training):
            searched = search_trips(conn, base.candidate_set_id, training)
            tuned = _tuned_network(conn, by_network, history, searched)
        is_learned = ~np.isin(history.trip_id, held_out)
        incumbent = by_costs if base.kind == "costs" else by_network
        trial_set_id = store_set(history.subset(is_learned), is_new[is_learned], "held_out")
        set_id, challenger = (
            _candidate_set_like(conn, base, trial_set_id),
            _like(conn, incumbent, tuned, trial_set_id),
        )
        search_trips(conn, set_id, np.r_[held_out, earlier], workers=workers)
        on_new, on_earlier = (
            (record(challenger, set_id, trip_ids=ids), record(incumbent, base.candidate_set_id, trip_ids=ids))
            for ids in (held_out, earlier)
        )
        conn.execute("DELETE FROM cost_set WHERE id = %s", [trial_set_id])
        outcome = Outcome.of(*on_new).pooled(Outcome.of(*on_earlier))
        verdict = (
            f"On {len(held_out):,} new trips that neither saw and {len(earlier):,} of earlier days, the challenger's "
            f"lead was {outcome}."
        )
        if objection(outcome, Claim.NEXT_VERSION):
            return Successors([], f"{verdict} It is dropped, and the next update tries again.")
        if len(held_out):
            figures[base.name]["trial"] = {"trips": len(held_out), "top1": float(on_new[0].similarity.mean())}
        with conn.transaction():
            set_id = _candidate_set_like(conn, base, store_set(history, is_new, "final"))
            models = [
                _store_version(conn, old, set_id, digest, history, figures[old.name], weights)
                for old, weights in ((costs, None), (network, save(tuned.state_dict())))
            ]
    return Successors(models, verdict)


def _trial_trips(history: History, unseen: Ints, is_seen: Bools) -> tuple[Ints, Ints]:
    """Some new trips to hold out, and some of the last days before them. A new day weighs no more than one of those.

    Older days would hold a real change against the challenger.
    """
    held_out, day = may_judge(history, unseen)[::TRIPS_TO_ONE_HELD_OUT], np.floor(np.nan_to_num(history.day))
    new_share = max(len(np.unique(day[np.isin(history.trip_id, held_out)])), 1) / EARLIER_DAYS
    among = is_seen & np.isin(history.trip_id, may_judge(history, history.trip_id))
    among &= np.isin(day, np.unique(day[among])[-EARLIER_DAYS:])
    earlier = history.sample(
        among, int(np.clip(len(held_out) / new_share, FEWEST_EARLIER_ROUTES, MOST_EARLIER_ROUTES))
    )
    return held_out[: math.ceil(new_share * max(len(earlier), FEWEST_EARLIER_ROUTES))], earlier


def _like(conn: Connection, incumbent: Ranker, tuned: SequenceNetwork, cost_set_id: int) -> Ranker:
    """A ranker of the incumbent's kind, for other costs."""
    if not isinstance(incumbent, SequenceRanker):
        return incumbent
    features = FeatureMaker(conn, load_precedents(conn, cost_set_id), [cost_set_id], incumbent.features.prior)
    return replace(incumbent, network=tuned, features=features)


def _store_version(
    conn: Connection,
    old: Model,
    candidate_set_id: int,
    digest: str,
    history: History,
    figures: dict[str, Any],
    weights: bytes | None,
) -> Model:
    return store_model(
        conn,
        name=old.name,
        kind=old.kind,
        candidate_set_id=candidate_set_id,
        training_set_ids=[],
        fingerprint=digest,
        trip_ids=history.trips(),
        settings=old.settings,
        figures=figures,
        weights=weights,
        held_out_id=old.held_out_id,
    )


def _tuned_network(
    conn: Connection, ranker: SequenceRanker, history: History, training: Searched
) -> SequenceNetwork:
    """One epoch on new trips, whose candidates come from costs that never saw them. It counts by their share."""
    with PreparedBatches(conn, ranker.features) as batches:
        network: SequenceNetwork = fitted_once_more(ranker.network, batches, [training], SCHEDULE)
    share = len(training) / (len(training) + min(age_weights(history).sum(), MOST_TRAINING_TRIPS))
    for new, old in zip(network.parameters(), ranker.network.parameters(), strict=True):
        new.data = torch.lerp(old.data, new.data, float(share))
    return network


def _store_set(
    conn: Connection, base: Model, start: Costs, history: History, is_new: Bools, purpose: str, digest: str
) -> int:
    graph, digest = load_graph(conn), f"{purpose} {digest}"
    trip_ids, counted = history.trips(), scalar(conn, query("costs.trips"), [base.cost_set_id])
    counts = start.trip_count + count_trips(conn, graph, np.setdiff1d(trip_ids, counted))
    new, old = (history.sample(among, MOST_FITTED_TRIPS // 2) for among in (is_new, ~is_new))
    history = load_history(conn, np.r_[new, old])
    is_new = np.isin(history.trip_id, new)
    times = learn_travel_times(graph, load_pieces(conn, trip_ids))
    costs = follow_routes(graph, follow_times(graph, start, times, counts), history, is_new)
    costs = with_times(graph, costs, times)
    conn.execute("DELETE FROM cost_set WHERE fingerprint = %s", [digest])  # left by an update that was killed
    cost_per_m = scalar(conn, "SELECT cost_per_m FROM cost_set WHERE id = %s", [base.cost_set_id])
    return store_costs(
        conn, graph, costs, purpose=purpose, digest=digest, trip_ids=trip_ids, cost_per_m=cost_per_m
    )


def _candidate_set_like(conn: Connection, base: Model, cost_set_id: int) -> int:
    strategy = scalar(conn, "SELECT strategy FROM candidate_set WHERE id = %s", [base.candidate_set_id])
    return candidate_set(conn, cost_set_id, strategy)
