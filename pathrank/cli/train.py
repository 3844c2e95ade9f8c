"""`pathrank train`."""

from typing import Annotated, Any

import typer

from pathrank.candidates.strategies import StrategyOptions
from pathrank.cli.candidates import ByMeasure, Layers, MostPaths, MostTrips, Strategy, Threshold, TopK, given
from pathrank.cli.common import Database, Workers
from pathrank.db import connect
from pathrank.rankers.paper.options import PaperSettings, Variant, WalkWeight


def _option(text: str, default: object, *flags: str) -> Any:
    return typer.Option(*flags, help=text, show_default=str(default), rich_help_panel="The paper's model")


def train(
    variant: Annotated[
        Variant | None, typer.Option(help="Train this variant of the paper's model instead.")
    ] = None,
    baselines: Annotated[
        bool, typer.Option("--baselines", help="Fit the classical baselines instead.")
    ] = False,
    name: Annotated[str | None, _option("What `--by` is to call it.", "the variant")] = None,
    alpha: Annotated[
        float | None,
        _option("The share of the loss, 0 to 1, for distance, time and fuel.", PaperSettings.alpha),
    ] = None,
    driver_context: Annotated[bool | None, _option("Whether the score sees the driver.", "on")] = None,
    time_context: Annotated[bool | None, _option("Whether it sees the time of departure.", "on")] = None,
    p: Annotated[float | None, _option("node2vec: a walk turns back with weight 1/p.", 1, "-p")] = None,
    q: Annotated[float | None, _option("node2vec: a walk moves away with weight 1/q.", 1, "-q")] = None,
    walk_weight: Annotated[
        WalkWeight | None, _option("node2vec: walks favour roads low in this.", "distance")
    ] = None,
    epochs: Annotated[
        int | None, _option("The most passes over the trips.", PaperSettings.most_epochs)
    ] = None,
    strategy: Strategy = None,
    measure: ByMeasure = None,
    k: TopK = None,
    threshold: Threshold = None,
    most_paths: MostPaths = None,
    layers: Layers = None,
    most_trips: MostTrips = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the weights and the order of the trips.")] = 0,
    workers: Workers = None,
    database: Database = None,
) -> None:
    """Train the ranker. It takes over if it beats the fastest route on validation trips by more than noise.

    It must be no worse than the active model, and a variant must beat that too. A baseline never takes over.
    """
    walks = given(p=p, q=q, walk_weight=walk_weight)
    network = walks | given(
        alpha=alpha, driver_context=driver_context, time_context=time_context, most_epochs=epochs
    )
    search = given(
        name=strategy, measure=measure, k=k, threshold=threshold, most_paths=most_paths, layers=layers
    )
    if variant and baselines:
        raise typer.BadParameter("give --variant or --baselines, not both")
    if not variant and (network or name is not None):
        raise typer.BadParameter("--name and the settings of the paper's model need --variant")
    if not (variant or baselines) and (search or most_trips is not None):
        raise typer.BadParameter("the settings of candidates need --variant or --baselines")
    if variant == Variant.PR_B and walks:
        raise typer.BadParameter("pr-b takes no node2vec walks")
    settings, options = PaperSettings(**given(variant=variant), **network), StrategyOptions(**search)
    with connect(database, create=False) as conn:
        if variant:
            from pathrank.upkeep.retrain import train_variant

            name = variant.value if name is None else name
            print(
                train_variant(
                    conn, name, settings, options, most_trips=most_trips, seed=seed, workers=workers
                )
            )
        elif baselines:
            from pathrank.train.classical import train_baselines

            print(train_baselines(conn, options, most_trips=most_trips, seed=seed, workers=workers))
        else:
            from pathrank.upkeep.retrain import train_default

            print(train_default(conn, seed=seed, workers=workers))
