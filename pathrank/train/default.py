"""Train the default ranker: choose on validation, report on test, then refit on everything."""

from dataclasses import asdict
from functools import partial

import numpy as np
from safetensors.torch import save

from pathrank.candidates.stage import DEFAULT_STRATEGY, Samples, candidate_set, cross_fitted_samples
from pathrank.costs.sets import cost_set_of
from pathrank.db import Connection
from pathrank.history.plan import Plan
from pathrank.rankers.default.chance import fit_chance
from pathrank.rankers.default.costs import CostRanker, fit_cost_ranker, fit_costs_model
from pathrank.rankers.default.features import FeatureMaker
from pathrank.rankers.default.network import NetworkSettings, SequenceNetwork
from pathrank.rankers.default.sequence import SequenceRanker, load_precedents
from pathrank.rankers.default.trust import fewest_precedents
from pathrank.rankers.models import Model, find_model
from pathrank.rankers.stream import stream, unchanged
from pathrank.seeding import repeatable
from pathrank.train.driver import Fits, Learned, TrainingSpec, train_models
from pathrank.train.loop import Schedule, fit, fitted_once_more
from pathrank.train.prepared import PreparedBatches

DEFAULT_NAME, COSTS_NAME = "default", "costs"


def fit_default(conn: Connection, plan: Plan, *, seed: int = 0, workers: int | None = None) -> list[Model]:
    """The models `costs` and `default`, which are trained unless that is done for these trips."""
    digest = plan.final.digest(seed)
    stored = [find_model(conn, name=name, fingerprint=digest) for name in (COSTS_NAME, DEFAULT_NAME)]
    if all(stored):
        return list(filter(None, stored))
    with repeatable(seed):
        return _train(conn, plan, cross_fitted_samples(conn, plan, workers=workers), digest, seed, workers)


def _train(
    conn: Connection, plan: Plan, samples: Samples, digest: str, seed: int, workers: int | None
) -> list[Model]:
    prior = fit_cost_ranker(conn, stream(conn, samples.training, unchanged, seed=seed))
    specs = [
        TrainingSpec(COSTS_NAME, "costs", partial(_learn_costs, seed)),
        TrainingSpec(DEFAULT_NAME, "sequence", partial(_learn_network, prior, Schedule(seed=seed))),
    ]
    final_set_id = candidate_set(conn, cost_set_of(conn, plan.final), DEFAULT_STRATEGY)
    return train_models(
        conn, specs, plan, samples, digest=digest, workers=workers, refitted_set_id=final_set_id
    )


def _learn_costs(seed: int, conn: Connection, plan: Plan, samples: Samples) -> Fits:
    """The same weights serve for the costs from all trips."""
    ranker = fit_costs_model(conn, stream(conn, samples.training, unchanged, seed=seed))
    first = Learned(ranker, {"weights": ranker.weights}, None, plan.seen_before_test())
    return Fits(first, first._replace(trip_ids=plan.final.learns_from))


def _learn_network(
    prior: CostRanker, schedule: Schedule, conn: Connection, plan: Plan, samples: Samples
) -> Fits:
    cost_set_ids = [cost_set_of(conn, part) for part in (plan.held_out, *plan.folds)]
    features = FeatureMaker(conn, load_precedents(conn, cost_set_ids[0]), cost_set_ids, prior)
    network = refitted = SequenceNetwork(NetworkSettings(), prior.overlap_weight)
    with PreparedBatches(conn, features) as batches:
        epochs = fit(network, batches, samples.training, samples.validation, schedule)
        training = batches.read(samples.training, schedule.batch_queries, schedule.seed)
        fewest = fewest_precedents(np.concatenate([batch.precedents.numpy().copy() for batch in training]))
        if epochs:
            refitted = fitted_once_more(network, batches, samples.all(), schedule)
    ranker = SequenceRanker(network, features, fewest_precedents=fewest)
    settings = {
        "network": asdict(network.settings),
        **asdict(schedule),
        "prior": asdict(prior),
        "epochs": epochs,
        "chance_weights": fit_chance(conn, ranker, stream(conn, [samples.validation], unchanged)),
        "fewest_precedents": fewest,
    }
    return Fits(
        Learned(ranker, settings, save(network.state_dict()), plan.seen_before_test()),
        Learned(ranker, settings, save(refitted.state_dict()), plan.final.learns_from),
    )
