"""Do the paper's claims hold in Shanghai, and in a sample of San Francisco?

    python -m benchmarks.paper DATA_FOLDER [--city shanghai] [--workers 1]

Prints the figures of docs/paper.md. Each city has a database of its own, and finished work is not done again.
"""

import argparse
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow.compute as pc
import pyarrow.parquet as pq

from pathrank.candidates.strategies import StrategyName, StrategyOptions
from pathrank.costs.stage import learn_costs
from pathrank.db import Connection, connect, scalar
from pathrank.evaluate import Evaluation, evaluate
from pathrank.ingest.trips import ingest_trips
from pathrank.match import match_trips
from pathrank.progress import say
from pathrank.rankers.paper.options import PaperSettings, Variant
from pathrank.train.classical import train_baselines
from pathrank.train.named import FITTED_BASELINES, sampled_plan
from pathrank.upkeep.retrain import train_default, train_variant
from pathrank.upkeep.roads import ingest_roads

DOWNTOWN = (-122.425, 37.775, -122.39, 37.805)
CABS = 12
MOST_TRIPS = 8000  # to train each variant and baseline on
PR_A2 = PaperSettings()


@dataclass(frozen=True)
class City:
    left_out: tuple[str, ...]  # of the ablations
    # pgr_KSP is slow, so the strategies are compared on smaller samples.
    strategy_trips: int
    strategy_held_out: int


# Shanghai has no times and no drivers, and the control runs on the smaller sample alone.
CITIES = {
    "shanghai": City(("pr-a2-no-context", "pr-a2-seed-1"), 1500, 400),
    "san_francisco": City((), 300, 150),
}
ABLATIONS: dict[str, dict[str, Any]] = {
    "pr-a2": {},
    "pr-a1": {"settings": replace(PR_A2, variant=Variant.PR_A1)},
    "pr-b": {"settings": replace(PR_A2, variant=Variant.PR_B)},
    "pr-a2-alpha-0": {"settings": replace(PR_A2, alpha=0)},
    "pr-a2-no-context": {"settings": replace(PR_A2, driver_context=False, time_context=False)},
    "pr-a2-seed-1": {"seed": 1},
}
# The claim, the model that it expects to win, and the other.
CLAIMS = [
    ("node2vec against none", "pr-a2", "pr-b"),
    ("Fine-tuned against frozen", "pr-a2", "pr-a1"),
    ("Multi-task against α = 0", "pr-a2", "pr-a2-alpha-0"),
    ("Context against none", "pr-a2", "pr-a2-no-context"),
    ("Control: one seed against another", "pr-a2", "pr-a2-seed-1"),
]
STRATEGY_CLAIM = ("Diversified against plain top-k", "diversified", "top-k")


def load(conn: Connection, folder: Path, workers: int | None) -> None:
    if scalar(conn, "SELECT count(*) FROM trip"):
        say("The trips are loaded.")
    elif folder.name == "shanghai":
        ingest_roads(conn, folder / "roads.geojson")
        ingest_trips(conn, folder / "paths.csv")
    else:
        ingest_roads(conn, folder / "roads.geojson", bbox=DOWNTOWN)
        fixes = pq.read_table(folder / "fixes-0.parquet")
        cabs = sorted(set(fixes["cab_id"].to_pylist()))[:CABS]
        with tempfile.TemporaryDirectory() as scratch:
            pq.write_table(
                fixes.filter(pc.field("cab_id").isin(cabs)), sample := Path(scratch) / "fixes.parquet"
            )
            ingest_trips(conn, sample, trip_flag="occupied")
    match_trips(conn, workers=workers)


def print_claim(evaluation: Evaluation, claim: str, winner: str, loser: str) -> None:
    top1, mae = (evaluation.estimate(winner, measure, less=loser) for measure in ("top1", "mae"))
    print(f"  {claim}: top1 {top1:+.3f}, MAE {mae:+.3f}", flush=True)


def compare_models(conn: Connection, city: City, workers: int | None) -> None:
    ablations = [name for name in ABLATIONS if name not in city.left_out]
    for name in ablations:
        train_variant(conn, name, **ABLATIONS[name], most_trips=MOST_TRIPS, refit=False, workers=workers)
    train_baselines(conn, most_trips=MOST_TRIPS, refit=False, workers=workers)
    learn_costs(conn, workers=workers)
    train_default(conn, workers=workers)
    evaluation = evaluate(
        conn, ["shortest", *FITTED_BASELINES, *ablations, "costs", "default"], workers=workers
    )
    print(f"  {len(sampled_plan(conn, MOST_TRIPS).training):,} training trips\n{evaluation}")
    for claim in CLAIMS:
        if claim[2] in ablations:
            print_claim(evaluation, *claim)


def compare_strategies(conn: Connection, city: City, workers: int | None) -> None:
    names = StrategyName.TOP_K, StrategyName.DIVERSIFIED
    sample = {"most_trips": city.strategy_trips, "most_held_out": city.strategy_held_out}
    for name in names:
        train_variant(conn, name, PR_A2, StrategyOptions(name), **sample, refit=False, workers=workers)
    print_claim(evaluate(conn, names, most_trips=city.strategy_held_out, workers=workers), *STRATEGY_CLAIM)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--city", choices=CITIES, action="append", help="both, unless given")
    parser.add_argument("--database", default="benchmark_paper", help="the city's name is added to this")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    for name in options.city or CITIES:
        print(name)
        with connect(f"{options.database}_{name}") as conn:
            load(conn, options.data_folder / name, options.workers)
            compare_models(conn, CITIES[name], options.workers)
            compare_strategies(conn, CITIES[name], options.workers)


if __name__ == "__main__":
    main()
