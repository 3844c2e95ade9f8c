"""`pathrank train`."""

from typing import Annotated

import typer

from pathrank.cli.common import Database, Workers
from pathrank.db import connect


def train(
    seed: Annotated[int, typer.Option(min=0, help="Seeds the weights and the order of the trips.")] = 0,
    workers: Workers = None,
    database: Database = None,
) -> None:
    """Train the ranker. It becomes active if it beats the fastest route on validation trips."""
    from pathrank.train.default import train_default

    with connect(database) as conn:
        print(train_default(conn, seed=seed, workers=workers))
