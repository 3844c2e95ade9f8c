"""The commands of daily use: updates, and the versions that they leave."""

from typing import Annotated

import typer

from pathrank.cli.common import Afresh, AsJson, Database, Workers, print_json
from pathrank.cli.ingest import with_trip_options
from pathrank.db import connect
from pathrank.ingest.options import TripOptions


@with_trip_options
def update(
    trips: Annotated[
        list[str] | None,
        typer.Argument(help="Files, folders, patterns or tables of new trips.", show_default=False),
    ] = None,
    *,
    trip_options: TripOptions,
    afresh: Afresh = False,
    as_json: AsJson = False,
    workers: Workers = None,
    database: Database = None,
) -> None:
    """Add trips, and bring the active model up to date. Run it every day."""
    from pathrank.upkeep.update import update

    with connect(database, create=False) as conn:
        report = update(conn, trips or (), trip_options=trip_options, afresh=afresh, workers=workers)
    print_json(report.as_record()) if as_json else print(report)


def models(as_json: AsJson = False, database: Database = None) -> None:
    """List the stored models, with their dates, trips and figures."""
    from pathrank.upkeep.status import list_models, model_records

    with connect(database, create=False) as conn:
        print_json(model_records(conn)) if as_json else print(list_models(conn))


def loads(as_json: AsJson = False, database: Database = None) -> None:
    """List the loads of trips, with their sources and options, and the files that were set aside."""
    from pathrank.upkeep.status import list_loads, load_records

    with connect(database, create=False) as conn:
        print_json(load_records(conn)) if as_json else print(list_loads(conn))


def activate(
    model: Annotated[str | None, typer.Argument(help="A model's name or id.", show_default=False)] = None,
    auto: Annotated[bool, typer.Option("--auto", help="Let updates replace the active model again.")] = False,
    workers: Workers = None,
    database: Database = None,
) -> None:
    """Make a model the one that ranks by default, and keep updates from replacing it."""
    if model is None and not auto:
        raise typer.BadParameter("give a model's name or id, or --auto, or both")
    from pathrank.rankers.models import describe_active, get_model
    from pathrank.upkeep import versions

    with connect(database, create=False) as conn:
        if model is not None:
            versions.activate(conn, get_model(conn, model), workers=workers)
        if auto:
            versions.unpin(conn)
        print(describe_active(get_model(conn)))


def rollback(workers: Workers = None, database: Database = None) -> None:
    """Return to the model that was active before this one, and keep updates from replacing it."""
    from pathrank.rankers.models import describe_active
    from pathrank.upkeep import versions

    with connect(database, create=False) as conn:
        print(describe_active(versions.rollback(conn, workers=workers)))


def prune(
    shrink: Annotated[
        bool, typer.Option("--shrink", help="Give the space back to the system. Queries wait meanwhile.")
    ] = False,
    database: Database = None,
) -> None:
    """Delete superseded models with their rankings, and the costs and candidates that no model needs."""
    from pathrank.upkeep.prune import prune

    with connect(database, create=False) as conn:
        print(prune(conn, shrink=shrink))
