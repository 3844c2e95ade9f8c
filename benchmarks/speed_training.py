"""Epochs of the default network on streamed rows, in turn with epochs on finished tensors."""

from benchmarks.speed_jobs import Bench
from benchmarks.speed_meters import Stopwatch
from pathrank.candidates.stage import cross_fitted_samples
from pathrank.costs.sets import cost_set_of
from pathrank.db import Connection, connect
from pathrank.history.plan import make_plan
from pathrank.rankers.default.costs import fit_cost_ranker
from pathrank.rankers.default.features import FeatureMaker
from pathrank.rankers.default.network import NetworkSettings, SequenceNetwork
from pathrank.rankers.default.sequence import load_precedents
from pathrank.rankers.stream import stream, unchanged
from pathrank.seeding import repeatable
from pathrank.train.epochs import epochs
from pathrank.train.loop import Descent, Schedule


def epoch_times(conn: Connection) -> tuple[int, Stopwatch, Stopwatch]:
    """The batches in an epoch, and the times of a whole training's epochs: from memory, and streamed."""
    with repeatable(0):
        plan, schedule = make_plan(conn), Schedule()
        samples = cross_fitted_samples(conn, plan).training
        prior = fit_cost_ranker(stream(conn, samples, unchanged, seed=0))
        cost_set_ids = [cost_set_of(conn, part) for part in (plan.held_out, *plan.folds)]
        features = FeatureMaker(conn, load_precedents(conn, cost_set_ids[0]), cost_set_ids, prior)
        batching = {"batch_queries": schedule.batch_queries, "seed": 0}
        tensors = list(stream(conn, samples, features, **batching))
        descent = Descent(SequenceNetwork(NetworkSettings(), prior.overlap_weight), schedule, len(tensors))
        from_memory, streamed = Stopwatch(conn), Stopwatch(conn)
        with epochs(conn, samples, features, **batching) as passes:
            for _ in range(schedule.most_epochs):
                for watch, batches in (from_memory, tensors), (streamed, next(passes)):
                    with watch:
                        descent.learn(batches, lambda count: None)
    return len(tensors), from_memory, streamed


def training(bench: Bench) -> None:
    with connect(bench.learned("porto")) as conn:
        batches, from_memory, streamed = epoch_times(conn)
    print(f"{len(streamed.laps)} epochs of {batches} batches in Porto, without the readers' sessions")
    print(f"  finished tensors in memory: {from_memory.total()}\n  streamed: {streamed.total()}")
    print(f"  share of the rate: {from_memory.total().over(streamed.total())}")
