"""`pathrank candidates`, and the options that choose a strategy."""

from typing import Annotated, Any

import typer

from pathrank.candidates.strategies import DEFAULT_LAYERS, Measure, StrategyName, StrategyOptions
from pathrank.cli.common import Database, Workers
from pathrank.db import connect, exclusive


def _option(text: str, default: object, *flags: str) -> Any:
    panel = "Candidates on the costs from ingest"
    return typer.Option(*flags, help=text, show_default=str(default), rich_help_panel=panel)


Strategy = Annotated[StrategyName | None, _option("How to find them; all but layers use pgr_KSP.", "layers")]
ByMeasure = Annotated[Measure | None, _option("What the search makes least.", "time")]
TopK = Annotated[int | None, _option("Paths to keep for a trip.", 9, "-k")]
Threshold = Annotated[
    float | None, _option("Keep a path only if less similar than this to each one kept.", 0.8)
]
MostPaths = Annotated[int | None, _option("Give up after going through this many paths.", 100)]
Layers = Annotated[int | None, _option("Layers of cost noise to search.", DEFAULT_LAYERS)]
MostTrips = Annotated[
    int | None, _option("Use at most this many trips of each split.", "as for the default ranker")
]


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def candidates(
    strategy: Strategy = None,
    measure: ByMeasure = None,
    k: TopK = None,
    threshold: Threshold = None,
    most_paths: MostPaths = None,
    layers: Layers = None,
    most_trips: MostTrips = None,
    workers: Workers = None,
    database: Database = None,
) -> None:
    """Find and label alternative routes for the trips that rankers learn from.

    They follow the learned costs or, given a strategy, the costs from ingest, as for `train --variant`.
    """
    chosen = given(
        name=strategy, measure=measure, k=k, threshold=threshold, most_paths=most_paths, layers=layers
    )
    if strategy is None:
        if chosen or most_trips is not None:
            raise typer.BadParameter("these settings need --strategy")
        from pathrank.candidates.stage import make_candidates

        with connect(database, create=False) as conn:
            print(make_candidates(conn, workers=workers))
        return
    stored = StrategyOptions(**chosen).stored()
    from pathrank.train.named import sampled_plan, search_samples, strategy_report

    with connect(database, create=False) as conn, exclusive(conn):
        print(strategy_report(conn, search_samples(conn, sampled_plan(conn, most_trips), stored, workers)))
