"""Train from the start, and decide whether the result takes over."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from psycopg.types.json import Jsonb

from pathrank.arrays import Floats
from pathrank.candidates.strategies import StrategyOptions
from pathrank.db import Connection, exclusive, query, scalar
from pathrank.evaluate.measures import Lead
from pathrank.history.plan import Plan, make_plan
from pathrank.rankers.models import Model, describe_active, get_model, held_out_twin
from pathrank.rankers.paper.options import PaperSettings
from pathrank.train.default import fit_default
from pathrank.train.driver import model_top1, top1_table
from pathrank.train.named import StrategyReport, check_name, sampled_plan, search_samples, strategy_report
from pathrank.train.paper import fit_variant
from pathrank.train.updating import LEAD_OVER_COSTS
from pathrank.upkeep.versions import conclude


@dataclass(frozen=True)
class TrainReport:
    model: Model
    costs: Model
    active: Model

    def __str__(self) -> str:
        lines = top1_table([self.costs, self.model]), self.model.verdict, describe_active(self.active)
        return "\n".join(filter(None, lines))


@dataclass(frozen=True)
class VariantReport:
    model: Model
    candidates: StrategyReport
    active: Model

    def __str__(self) -> str:
        lines = [
            str(self.candidates),
            top1_table([self.model]),
            self.model.verdict,
            describe_active(self.active),
        ]
        if self.active.id != self.model.id:
            lines.append(f"`pathrank rank --by {self.model.name}` ranks by the new model all the same.")
        return "\n".join(filter(None, lines))


def train_default(conn: Connection, *, seed: int = 0, workers: int | None = None) -> TrainReport:
    """Train the models `costs` and `default`, unless that is done for these trips, and activate the winner.

    Parameters
    ----------
    conn
        From `connect`. `learn_costs` must have run on the present trips.
    seed
        Seeds the weights and the order of the trips.
    workers
        Batches to work on at once; by default one a core.

    Returns
    -------
    report
        With the new `model` and `costs`, and the model that is `active` afterwards.
    """
    with exclusive(conn):
        plan = make_plan(conn)
        costs, model = fit_default(conn, plan, seed=seed, workers=workers)
        _challenge(conn, [costs, model], plan, workers, must_gain=False)
        return TrainReport(get_model(conn, model.id), get_model(conn, costs.id), get_model(conn))


def train_variant(
    conn: Connection,
    name: str,
    settings: PaperSettings | None = None,
    strategy: StrategyOptions | None = None,
    *,
    most_trips: int | None = None,
    most_held_out: int | None = None,
    refit: bool = True,
    seed: int = 0,
    workers: int | None = None,
) -> VariantReport:
    """Train a variant of the paper's model. It takes over if it beats the fastest route and the active model.

    Parameters
    ----------
    conn
        From `connect`.
    name
        What `by` is to call it.
    settings, strategy
        Those of the network, and of its candidates.
    most_trips
        The most trips in each split's sample.
    most_held_out
        The same for validation and test alone.
    refit
        Whether to train once more on all trips, after the figures are taken.
    seed
        Seeds the weights and the order of the trips.
    workers
        Batches to work on at once; by default one a core.

    Returns
    -------
    report
        With the new `model`, and the model that is `active` afterwards.
    """
    check_name(name)
    settings, stored = settings or PaperSettings(), (strategy or StrategyOptions()).stored()
    with exclusive(conn):
        plan = sampled_plan(conn, most_trips, most_held_out)
        model = fit_variant(conn, name, settings, plan, stored, refit=refit, seed=seed, workers=workers)
        _challenge(conn, [model], plan, workers, must_gain=True)
        candidates = strategy_report(conn, search_samples(conn, plan, stored))
        return VariantReport(get_model(conn, model.id), candidates, get_model(conn))


def _challenge(
    conn: Connection, models: Sequence[Model], plan: Plan, workers: int | None, *, must_gain: bool
) -> None:
    """Models come simplest first, and each must beat those before it. All are judged by their held-out twins."""
    if models[-1].verdict is not None:
        return

    # No twin was fitted to either part, and a small fleet needs both to tell two models apart.
    unseen = np.r_[plan.validation, plan.test]

    @cache
    def top1(model_id: int) -> Floats:
        return model_top1(conn, held_out_twin(conn, get_model(conn, model_id)), unseen, workers)

    winner, remarks, active = None, [], get_model(conn)
    for place, model in enumerate(models):
        leads = [(rival, Lead.of(top1(model.id), top1(rival.id))) for rival in models[:place]]
        for _, lead in leads:  # only `default` has a rival here, and updates add to its lead
            conn.execute(query("models.add_figures"), [Jsonb({LEAD_OVER_COSTS: lead._asdict()}), [model.id]])
        level = [f"{rival.name!r} by more than noise ({lead})" for rival, lead in leads if not lead.is_gain]
        if not model.figures["beats_fastest"]:
            level = ["the fastest route by more than noise"]
        remarks += [f"On held-out trips, {model.name!r} did not beat {what}." for what in level]
        winner = winner if level else model
    # A model that learned from forgotten trips has to give way in any case.
    if (
        winner
        and active.name != "fastest"
        and not scalar(conn, query("versions.knows_forgotten"), [active.id])
    ):
        lead = Lead.of(top1(winner.id), top1(active.id))
        if lead.is_loss or (must_gain and not lead.is_gain):
            outcome = "did worse than" if lead.is_loss else "did not beat"
            remarks.append(f"On held-out trips, {winner.name!r} {outcome} the active model ({lead}).")
            winner = None
    conclude(conn, models, winner, " ".join(remarks), workers)
