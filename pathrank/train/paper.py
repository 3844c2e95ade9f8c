"""Train one of the paper's variants."""

from dataclasses import asdict, replace
from functools import partial
from itertools import islice

import numpy as np
import safetensors.torch
import torch

from pathrank.arrays import Ints
from pathrank.candidates.stage import Samples, Strategy
from pathrank.db import Connection
from pathrank.history.plan import Plan
from pathrank.network.graph import load_graph
from pathrank.rankers.models import Model
from pathrank.rankers.paper.network import PaperNetwork, PaperRanker, PathReader
from pathrank.rankers.paper.options import PaperSettings, Variant, WalkWeight
from pathrank.rankers.stream import stream
from pathrank.seeding import repeatable
from pathrank.train.driver import Fits, Learned, TrainingSpec
from pathrank.train.loop import Schedule, fit, fitted_once_more
from pathrank.train.named import (
    sampled_trips,
    train_named,
)
from pathrank.train.node2vec import node2vec, walk_graph
from pathrank.train.prepared import PreparedBatches

SCHEDULE = Schedule(learning_rate=0.015)
# The spread that embeddings start with. A wider one saturates the GRU, and learns much more slowly.
EMBEDDING_SCALE = 0.1
BATCHES_FOR_SCALES = 8


def fit_variant(
    conn: Connection,
    name: str,
    settings: PaperSettings,
    plan: Plan,
    strategy: Strategy,
    *,
    refit: bool,
    seed: int,
    workers: int | None,
) -> Model:
    """Train a variant on the costs from ingest, unless that is done for these trips and settings."""
    schedule = replace(SCHEDULE, most_epochs=settings.most_epochs, seed=seed)
    spec = TrainingSpec(name, "paper", partial(_learn, settings, schedule, refit), refit)
    with repeatable(seed):
        return train_named(conn, spec, (settings, schedule), plan, strategy, workers)


def _learn(
    settings: PaperSettings, schedule: Schedule, refit: bool, conn: Connection, plan: Plan, samples: Samples
) -> Fits:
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
    with PreparedBatches(conn, reader) as prepared:
        epochs = fit(network, prepared, samples.training, samples.validation, schedule)
        refitted = fitted_once_more(network, prepared, samples.all(), schedule) if refit else None

    def learned(one: PaperNetwork, trip_ids: Ints) -> Learned:
        stored = {"network": asdict(settings), **asdict(schedule), "epochs": epochs}
        return Learned(PaperRanker(one, reader), stored, safetensors.torch.save(one.state_dict()), trip_ids)

    return Fits(
        learned(network, np.concatenate([plan.training, plan.validation])),
        learned(refitted, sampled_trips(plan)) if refitted else None,
    )


def _junction_vectors(reader: PathReader, settings: PaperSettings, seed: int) -> np.ndarray:
    graph = reader.graph
    cost = graph.length_m if settings.walk_weight == WalkWeight.DISTANCE else graph.travel_time_s
    roads = np.flatnonzero(graph.original_id == np.arange(len(cost)))[1:]  # no copies, and not the padding
    walks = walk_graph(reader.junctions.source[roads], reader.junctions.target[roads], cost[roads])
    return node2vec(walks, settings.embedding_size, p=settings.p, q=settings.q, seed=seed)
