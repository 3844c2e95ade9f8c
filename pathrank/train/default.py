"""Train the default ranker: choose on validation, report on test, then refit on everything."""

from dataclasses import asdict
from functools import partial

import numpy as np
import safetensors.torch

from pathrank.candidates.stage import DEFAULT_STRATEGY, Samples, candidate_set, cross_fitted_samples
from pathrank.costs.sets import cost_set_of
from pathrank.db import Connection
from pathrank.history.plan import Plan
from pathrank.rankers.choices import Choices
from pathrank.rankers.default.chance import fit_chance
from pathrank.rankers.default.costs import CostRanker, fit_cost_ranker, fit_costs_model
from pathrank.rankers.default.features import FeatureMaker, Features
from pathrank.rankers.default.network import NetworkSettings, SequenceNetwork
from pathrank.rankers.default.sequence import SequenceRanker, load_precedents
from pathrank.rankers.default.trust import fewest_precedents
from pathrank.rankers.models import Model, find_model
from pathrank.rankers.stream import stream, unchanged
from pathrank.seeding import repeatable
from pathrank.train.driver import Learned, TrainingSpec, train_models
from pathrank.train.loop import Schedule, fit, fit_once_more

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
    schedule = Schedule(seed=seed)
    specs = [
        TrainingSpec(COSTS_NAME, "costs", partial(_learn_costs, seed), _refit_costs),
        TrainingSpec(
            DEFAULT_NAME,
            "sequence",
            partial(_learn_network, prior, schedule),
            partial(_refit_network, schedule),
        ),
    ]
    final_set_id = candidate_set(conn, cost_set_of(conn, plan.final), DEFAULT_STRATEGY)
    return train_models(
        conn, specs, plan, samples, digest=digest, workers=workers, refitted_set_id=final_set_id
    )


def _learn_costs(seed: int, conn: Connection, plan: Plan, samples: Samples) -> Learned:
    ranker = fit_costs_model(conn, stream(conn, samples.training, unchanged, seed=seed))
    return Learned(ranker, {"weights": ranker.weights}, None, plan.seen_before_test())


def _refit_costs(conn: Connection, plan: Plan, samples: Samples, first: Learned) -> Learned:
    """The same weights, on the costs from all trips."""
    return first._replace(trip_ids=plan.final.learns_from)


def _learn_network(
    prior: CostRanker, schedule: Schedule, conn: Connection, plan: Plan, samples: Samples
) -> Learned:
    cost_set_ids, settings = (
        [cost_set_of(conn, part) for part in (plan.held_out, *plan.folds)],
        NetworkSettings(),
    )
    features = FeatureMaker(conn, load_precedents(conn, cost_set_ids[0]), cost_set_ids, prior)
    network = SequenceNetwork(settings, prior.overlap_weight)
    precedents = [np.zeros(0)]

    def prepare(choices: Choices) -> Features:
        batch = features(choices)
        if choices.trip_id[0] not in plan.validation:
            precedents.append(batch.precedents.numpy())
        return batch

    epochs = fit(conn, network, prepare, samples.training, samples.validation, schedule)
    fewest = fewest_precedents(np.concatenate(precedents))
    ranker = SequenceRanker(network, features, fewest_precedents=fewest)
    chance = fit_chance(conn, ranker, stream(conn, [samples.validation], unchanged))
    learned = {
        "prior": asdict(prior),
        "epochs": epochs,
        "chance_weights": chance,
        "fewest_precedents": fewest,
    }
    return Learned(
        ranker,
        {"network": asdict(settings), **asdict(schedule), **learned},
        safetensors.torch.save(network.state_dict()),
        plan.seen_before_test(),
    )


def _refit_network(
    schedule: Schedule, conn: Connection, plan: Plan, samples: Samples, first: Learned
) -> Learned:
    assert isinstance(first.ranker, SequenceRanker)
    network = first.ranker.network
    if first.settings["epochs"]:
        fit_once_more(conn, network, first.ranker.features, samples.all(), schedule)
    return first._replace(
        weights=safetensors.torch.save(network.state_dict()), trip_ids=plan.final.learns_from
    )
