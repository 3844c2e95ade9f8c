"""The commands that run one stage of learning."""

from typing import Annotated

import typer

from pathrank.cli.common import Database, Workers
from pathrank.db import connect


def costs(workers: Workers = None, database: Database = None) -> None:
    """Learn travel times and drivers' preferences from the matched trips."""
    from pathrank.costs.stage import learn_costs

    with connect(database) as conn:
        print(learn_costs(conn, workers=workers))


def status(database: Database = None) -> None:
    """Say what is stored, and what to run next."""
    from pathrank.upkeep.status import describe

    with connect(database) as conn:
        print(describe(conn))


def activate(name: Annotated[str, typer.Argument(help="A model's name.")], database: Database = None) -> None:
    """Make a model the one that ranks by default."""
    from pathrank.rankers import models

    with connect(database) as conn:
        models.activate(conn, models.get_model(conn, name))
    print(f"Model {name!r} is active. `pathrank score` fills current_ranking from it.")


def prune(database: Database = None) -> None:
    """Delete superseded models with their rankings, and the costs and candidates that no model needs."""
    from pathrank.upkeep.prune import prune

    with connect(database) as conn:
        print(prune(conn))
