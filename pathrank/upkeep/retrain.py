"""Train from the start, and decide whether the result takes over."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from pathrank.candidates.strategies import StrategyOptions
from pathrank.db import Connection, exclusive
from pathrank.evaluate.promotion import Claim, Outcome, Record, objection, record_of
from pathrank.history.plan import Plan, make_plan
from pathrank.rankers.models import Model, describe_active, get_model, held_out_twin
from pathrank.rankers.paper.options import PaperSettings
from pathrank.rankers.registry import load_ranker
from pathrank.train.default import COSTS_NAME, DEFAULT_NAME, fit_default
from pathrank.train.driver import first_route_set, top1_table
from pathrank.train.named import StrategyReport, check_name, sampled_plan, search_samples, strategy_report
from pathrank.train.paper import fit_variant
from pathrank.upkeep.stale import unpin_if_stale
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
        _challenge(conn, [costs, model], plan, workers)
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
        _challenge(conn, [model], plan, workers)
        candidates = strategy_report(conn, search_samples(conn, plan, stored))
        return VariantReport(get_model(conn, model.id), candidates, get_model(conn))


def _challenge(conn: Connection, models: Sequence[Model], plan: Plan, workers: int | None) -> None:
    """Of the models that may replace both the fastest route and the active one, the best takes over.

    They come simplest first, which breaks a tie. All are judged by their held-out twins, on the validation trips.
    """
    active, fastest = get_model(conn), get_model(conn, "fastest")
    # A model that learned from forgotten trips gives way to any full training. A variant must still beat it.
    is_stale = models[-1].name == DEFAULT_NAME and unpin_if_stale(conn)
    if models[-1].verdict is not None and not is_stale:
        return

    @cache
    def record(model_id: int) -> Record:
        twin = held_out_twin(conn, get_model(conn, model_id))
        ranker, set_id = load_ranker(conn, twin), first_route_set(conn, twin)
        return record_of(conn, ranker, set_id, plan.history, plan.validation, workers)

    incumbents = {"the fastest route": fastest}
    if active.id != fastest.id and not is_stale:
        incumbents["the active model"] = active
    eligible, remarks = [], []
    for model in models:
        for label, incumbent in incumbents.items():
            outcome = Outcome.of(record(model.id), record(incumbent.id))
            is_next = model.name == incumbent.name and model.name in (COSTS_NAME, DEFAULT_NAME)
            if why := objection(outcome, Claim.NEXT_VERSION if is_next else Claim.BETTER):
                remarks.append(f"On the validation trips, {model.name!r} {why} {label} ({outcome}).")
                break
        else:
            eligible.append(model)
    winner = max(
        eligible, key=lambda model: record(model.id).similarity.mean(), default=fastest if is_stale else None
    )
    if winner and len(eligible) > 1:
        remarks.append(f"On the validation trips, {winner.name!r} did best.")
    conclude(conn, models, winner, " ".join(remarks), workers)
