"""The commands that run one stage of learning."""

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
