"""The commands that run one stage of learning."""

from typing import Annotated

import typer

from pathrank.cli.common import AsJson, Database, Workers, print_json
from pathrank.db import connect


def costs(workers: Workers = None, database: Database = None) -> None:
    """Learn travel times and drivers' preferences from the matched trips."""
    from pathrank.costs.stage import learn_costs

    with connect(database, create=False) as conn:
        print(learn_costs(conn, workers=workers))


def status(
    check: Annotated[
        bool,
        typer.Option(
            "--check",
            help="Print only problems, and exit with 1 on worse quality, a failed update or a file set aside.",
        ),
    ] = False,
    as_json: AsJson = False,
    database: Database = None,
) -> None:
    """Say what is stored, and what to run next."""
    from pathrank.upkeep.status import describe, find_problems, status_record

    with connect(database, create=False) as conn:
        problems = find_problems(conn) if check else []
        if as_json:
            print_json(status_record(conn))
        elif problems or not check:
            print("\n".join(problems) or describe(conn))
    if problems:
        raise typer.Exit(1)
