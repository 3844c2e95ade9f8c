"""Train the default ranker: choose on validation, report on test, then refit on everything."""

from dataclasses import asdict, dataclass

import numpy as np
import safetensors.torch

from pathrank.candidates.stage import DEFAULT_STRATEGY, Samples, candidate_set, cross_fitted_samples
from pathrank.costs.sets import cost_set_of
from pathrank.db import Connection, exclusive
from pathrank.evaluate.judging import judge, top1_table
from pathrank.history.plan import Plan, fingerprint, make_plan
from pathrank.rankers.default.costs import as_in_sql, fit_cost_ranker
from pathrank.rankers.default.features import FeatureMaker
from pathrank.rankers.default.network import NetworkSettings, SequenceNetwork
from pathrank.rankers.default.sequence import SequenceRanker, load_precedents
from pathrank.rankers.models import Model, activate, find_model, get_model
from pathrank.rankers.stream import stream, unchanged
from pathrank.seeding import repeatable
from pathrank.train.baselines import baseline_figures
from pathrank.train.loop import Schedule, fit, fit_once_more
from pathrank.train.storing import Learned, store_learned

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
    seen = np.union1d(plan.held_out.learns_from, plan.validation)

    # The few candidates of rank_routes() overlap more, so they have weights of their own.
    in_sql = fit_cost_ranker(stream(conn, samples.training, as_in_sql, seed=seed))
    costs = Learned(prior, {"weights": prior.settings(), "weights_in_sql": in_sql.settings()}, None, seen)
    sequence = Learned(
        SequenceRanker(network, features),
        {"prior": prior.settings(), "network": asdict(settings), **asdict(schedule), "epochs": epochs},
        safetensors.torch.save(network.state_dict()),
        seen,
    )
    baselines = baseline_figures(conn, plan, workers=workers)
    costs_figures, sequence_figures = (
        judge(conn, one.ranker, samples, baselines) for one in (costs, sequence)
    )

    if epochs:
        everything = [*samples.training, samples.validation, samples.test]
        fit_once_more(conn, network, features, everything, schedule)
    winner = get_model(conn, "fastest")
    with conn.transaction():
        for name, kind, first, weights, figures in (
            (COSTS_NAME, "costs", costs, None, costs_figures),
            (
                DEFAULT_NAME,
                "sequence",
                sequence,
                safetensors.torch.save(network.state_dict()),
                sequence_figures,
            ),
        ):
            refitted = first._replace(weights=weights, trip_ids=plan.final.learns_from)
            model = store_learned(
                conn,
                name,
                kind,
                first,
                refitted,
                samples=samples,
                digest=digest,
                figures=figures,
                refitted_set_id=candidate_set(conn, final_id, DEFAULT_STRATEGY),
            )
            if figures["beats_fastest"]:
                winner = model
        activate(conn, winner)
