"""Train one of the paper's variants."""

import copy
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import safetensors.torch
import torch

from pathrank.candidates.stage import Samples, search_trips
from pathrank.candidates.strategies import StrategyOptions
from pathrank.db import Connection, exclusive
from pathrank.evaluate.trial import top1_by_trip
from pathrank.history.plan import Plan
from pathrank.network.graph import load_graph
from pathrank.rankers.models import Model, activate, get_model, held_out_twin
from pathrank.rankers.paper.network import PaperNetwork, PaperRanker, PathReader
from pathrank.rankers.paper.options import PaperSettings, Variant, WalkWeight
from pathrank.rankers.registry import load_ranker
from pathrank.rankers.stream import stream
from pathrank.seeding import repeatable
from pathrank.train.driver import Learned, Lesson, top1_table
from pathrank.train.loop import Schedule, fit, fit_once_more
from pathrank.train.named import (
    StrategyReport,
    check_name,
    sampled_plan,
    sampled_trips,
    search_samples,
    strategy_report,
    train_named,
)
from pathrank.train.node2vec import node2vec, walk_graph

SCHEDULE = Schedule(learning_rate=0.015)
# The spread that embeddings start with. A wider one saturates the GRU, and learns much more slowly.
EMBEDDING_SCALE = 0.1
BATCHES_FOR_SCALES = 8


@dataclass(frozen=True)
class VariantReport:
    model: Model
    candidates: StrategyReport
    active: Model

    def __str__(self) -> str:
        figures, name = self.model.figures, self.model.name
        lines = [str(self.candidates), top1_table([self.model])]
        if self.active.id == self.model.id:
            return "\n".join([*lines, f"Model {name!r} is active."])
        rival = "the active model" if figures["beats_fastest"] else "the fastest route"
        outcome = f"It did not beat {rival} on validation trips, so {self.active.name!r} stays active."
        return "\n".join([*lines, outcome, f"`pathrank rank --by {name}` ranks by it all the same."])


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
    """Train a variant on the costs from ingest, unless that is done for these trips and settings.

    It becomes active if it beats both the fastest route and the active model on validation trips.
    `most_trips` bounds each split's sample, and `most_held_out` those of validation and test apart.
    """
    check_name(name)
    settings, stored_strategy = settings or PaperSettings(), (strategy or StrategyOptions()).stored()
    schedule = replace(SCHEDULE, most_epochs=settings.most_epochs, seed=seed)
    lesson = Lesson(
        name, "paper", partial(_learn, settings, schedule), partial(_refit, schedule) if refit else None
    )
    with exclusive(conn):
        plan = sampled_plan(conn, most_trips, most_held_out)
        with repeatable(seed):
            model = train_named(conn, lesson, (settings, schedule), plan, stored_strategy, workers)
        if model.figures["beats_fastest"] and _beats_active(conn, model, plan, workers):
            activate(conn, model)
        return VariantReport(
            model, strategy_report(conn, search_samples(conn, plan, stored_strategy)), get_model(conn)
        )


def _beats_active(conn: Connection, model: Model, plan: Plan, workers: int | None) -> bool:
    """The active model is judged afresh, as its stored figure may come from other trips."""
    active = get_model(conn)
    if active.name == "fastest" or active.id == model.id:
        return True
    rival = held_out_twin(conn, active)
    validation = search_trips(conn, rival.candidate_set_id, plan.validation, workers=workers)
    return (
        model.figures["validation"]["top1"] > top1_by_trip(conn, load_ranker(conn, rival), validation).mean()
    )


def _learn(
    settings: PaperSettings, schedule: Schedule, conn: Connection, plan: Plan, samples: Samples
) -> Learned:
    reader = PathReader(load_graph(conn))
    drivers = np.union1d([0], plan.history.driver[np.isin(plan.history.trip_id, plan.training)])
    network = PaperNetwork(settings, int(np.max(reader.junctions)) + 1, torch.from_numpy(drivers))
    if settings.variant != Variant.PR_B:
        network.embedding.weight.data = torch.from_numpy(_junction_vectors(reader, settings, schedule.seed))
    network.embedding.weight.data *= EMBEDDING_SCALE
    batches = list(islice(stream(conn, samples.training, reader, seed=schedule.seed), BATCHES_FOR_SCALES))
    # The totals get the spread of the labels, so that alpha alone says what each error counts for.
    totals, labels = (
        torch.cat([batch.totals for batch in batches]),
        torch.cat([batch.label for batch in batches]),
    )
    network.totals_mean = totals.mean(dim=0)
    network.totals_scale = (totals.std(dim=0, correction=0) + 0.01) / (labels.std(correction=0) + 0.01)
    epochs = fit(conn, network, reader, samples.training, samples.validation, schedule)
    return Learned(
        PaperRanker(network, reader),
        {"network": asdict(settings), **asdict(schedule), "epochs": epochs},
        safetensors.torch.save(network.state_dict()),
        np.concatenate([plan.training, plan.validation]),
    )


def _refit(schedule: Schedule, conn: Connection, plan: Plan, samples: Samples, first: Learned) -> Learned:
    """One more epoch, over the validation and test trips too."""
    assert isinstance(first.ranker, PaperRanker)
    network, reader = copy.deepcopy(first.ranker.network), first.ranker.reader
    fit_once_more(conn, network, reader, samples.all(), schedule)
    weights = safetensors.torch.save(network.state_dict())
    return Learned(PaperRanker(network, reader), first.settings, weights, sampled_trips(plan))


def _junction_vectors(reader: PathReader, settings: PaperSettings, seed: int) -> np.ndarray:
    graph = reader.graph
    cost = graph.length_m if settings.walk_weight == WalkWeight.DISTANCE else graph.travel_time_s
    roads = np.flatnonzero(graph.original_id == np.arange(len(cost)))[1:]  # no copies, and not the padding
    walks = walk_graph(reader.junctions.source[roads], reader.junctions.target[roads], cost[roads])
    return node2vec(walks, settings.embedding_size, p=settings.p, q=settings.q, seed=seed)
