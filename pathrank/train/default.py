"""Train the default ranker: choose on validation, report on test, then refit on everything."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import safetensors.torch

from pathrank.candidates import DEFAULT_STRATEGY, Samples, candidate_set, cross_fitted_samples
from pathrank.costs.sets import cost_set_of
from pathrank.db import Connection, exclusive
from pathrank.models import HELD_OUT_SUFFIX, Model, activate, find_model, get_model, store_model
from pathrank.plan import Plan, fingerprint, make_plan
from pathrank.rankers.base import Ranker
from pathrank.rankers.costs import fit_cost_ranker
from pathrank.rankers.features import FeatureMaker
from pathrank.rankers.network import NetworkSettings, SequenceNetwork
from pathrank.rankers.sequence import SequenceRanker, load_precedents
from pathrank.seeding import repeatable
from pathrank.train.baselines import baseline_figures
from pathrank.train.judging import judge, top1_table
from pathrank.train.loop import Schedule, fit
from pathrank.train.stream import stream, unchanged

DEFAULT_NAME, COSTS_NAME = "default", "costs"


@dataclass(frozen=True)
class TrainReport:
    model: Model
    costs: Model
    active: Model

    def __str__(self) -> str:
        verdict = f"Model {self.active.name!r} is active."
        if not (self.model.figures["beats_fastest"] or self.costs.figures["beats_fastest"]):
            verdict = (
                f"No model beat the fastest route on validation trips, so {self._active()} stays active."
            )
        return f"{top1_table([self.costs, self.model])}\n{verdict}"

    def _active(self) -> str:
        return "the fastest route" if self.active.name == "fastest" else repr(self.active.name)


def train_default(conn: Connection, *, seed: int = 0, workers: int | None = None) -> TrainReport:
    """Train the models `costs` and `default`, unless that is done for these trips, and activate the winner."""
    with exclusive(conn):
        plan = make_plan(conn)
        digest = fingerprint(plan.final.learns_from, seed)
        if find_model(conn, name=DEFAULT_NAME, fingerprint=digest) is None:
            with repeatable(seed):
                _train(conn, plan, cross_fitted_samples(conn, plan, workers=workers), digest, seed, workers)
        model, costs = (
            find_model(conn, name=name, fingerprint=digest) for name in (DEFAULT_NAME, COSTS_NAME)
        )
        assert model is not None
        assert costs is not None
        return TrainReport(model, costs, get_model(conn))


def _train(
    conn: Connection, plan: Plan, samples: Samples, digest: str, seed: int, workers: int | None
) -> None:
    held_out_id, final_id = cost_set_of(conn, plan.held_out), cost_set_of(conn, plan.final)
    schedule, settings = Schedule(seed=seed), NetworkSettings()
    prior = fit_cost_ranker(stream(conn, samples.training, unchanged, seed=seed))
    cost_set_ids = [held_out_id, *(cost_set_of(conn, fold) for fold in plan.folds)]
    features = FeatureMaker(conn, load_precedents(conn, held_out_id), cost_set_ids, prior)
    network = SequenceNetwork(settings, prior.overlap_weight)
    epochs = fit(conn, network, features, samples.training, samples.validation, schedule)
    baselines = baseline_figures(conn, plan, workers=workers)
    rankers: dict[str, Ranker] = {COSTS_NAME: prior, DEFAULT_NAME: SequenceRanker(network, features)}
    figures = {name: judge(conn, ranker, samples, baselines) for name, ranker in rankers.items()}
    held_out_weights = safetensors.torch.save(network.state_dict())

    if epochs:
        everything = [*samples.training, samples.validation, samples.test]
        fit(conn, network, features, everything, None, replace(schedule, most_epochs=1))
    network_settings = {
        "prior": prior.settings(),
        "network": asdict(settings),
        **asdict(schedule),
        "epochs": epochs,
    }
    kinds = [
        (COSTS_NAME, "costs", prior.settings(), None, None),
        (
            DEFAULT_NAME,
            "sequence",
            network_settings,
            held_out_weights,
            safetensors.torch.save(network.state_dict()),
        ),
    ]
    winner = get_model(conn, "fastest")
    with conn.transaction():
        for name, kind, model_settings, first_weights, refitted_weights in kinds:
            shared: dict[str, Any] = {
                "kind": kind,
                "training_set_ids": [sample.candidate_set_id for sample in samples.training],
                "fingerprint": digest,
                "settings": model_settings,
                "figures": figures[name],
            }
            held_out = store_model(
                conn,
                name=name + HELD_OUT_SUFFIX,
                candidate_set_id=samples.test.candidate_set_id,
                trip_ids=np.union1d(plan.held_out.learns_from, plan.validation),
                weights=first_weights,
                **shared,
            )
            refitted = store_model(
                conn,
                name=name,
                candidate_set_id=candidate_set(conn, final_id, DEFAULT_STRATEGY),
                trip_ids=plan.final.learns_from,
                weights=refitted_weights,
                held_out_id=held_out.id,
                **shared,
            )
            if figures[name]["beats_fastest"]:
                winner = refitted
        activate(conn, winner)
