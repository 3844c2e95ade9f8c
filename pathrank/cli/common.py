"""What the commands share: options, and how errors reach the user."""

import atexit
import gc
import inspect
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import wraps
from typing import Annotated, Any

import psycopg
import typer

from pathrank.db.cluster import use_cluster
from pathrank.errors import PathRankError
from pathrank.limits import MOST_ROUTES
from pathrank.progress import PrintableOutput, say

Database = Annotated[
    str | None,
    typer.Option(
        envvar="PATHRANK_DATABASE",
        show_default=False,
        help="A PostgreSQL URL, or the name of a database on the embedded server.",
    ),
]
Workers = Annotated[
    int | None, typer.Option(min=1, show_default="one a core, up to 8", help="Batches to work on at once.")
]
K = Annotated[int, typer.Option("-k", min=1, max=MOST_ROUTES, help="The most routes for a query.")]
By = Annotated[
    str | None, typer.Option(show_default="the active model", help="shortest, fastest, or a model's name.")
]
Afresh = Annotated[
    bool, typer.Option("--afresh", help="Learn from all trips anew, and not from the active model.")
]

CLUSTER_OPTIONS = {
    "scheduler": Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="Run the batches on this Dask cluster.", rich_help_panel="Many machines"
        ),
    ],
    "replica": Annotated[
        list[str] | None,
        typer.Option(
            metavar="URL", help="Search on this read replica. Repeatable.", rich_help_panel="Many machines"
        ),
    ],
}


def with_cluster_options(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def wrapper(*, scheduler: str | None, replica: list[str] | None, **arguments: Any) -> None:
        with use_cluster(scheduler, replicas=replica or ()):
            command(**arguments)

    signature = inspect.signature(command)
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in CLUSTER_OPTIONS.items()
    ]
    wrapper.__signature__ = signature.replace(parameters=[*signature.parameters.values(), *added])  # type: ignore[attr-defined]
    wrapper.__annotations__ = command.__annotations__ | CLUSTER_OPTIONS
    return wrapper


def with_printable_output(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        with redirect_stdout(PrintableOutput(sys.stdout)):
            command(**arguments)

    return wrapper


class App(typer.Typer):
    """Every command that takes --workers also takes --scheduler and --replica."""

    def command(self, *arguments: Any, **options: Any) -> Callable[[Any], Any]:
        register = super().command(*arguments, **options)
        return lambda command: register(
            with_printable_output(
                with_cluster_options(command) if Workers in command.__annotations__.values() else command
            )
        )


def new_app(description: str) -> typer.Typer:
    return App(help=description, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def run_app(app: typer.Typer, name: str) -> None:
    # Most objects come from imports and live to the end. Searching them for garbage slows a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name=name)
    except (
        PathRankError,
        OSError,
        psycopg.errors.InsufficientPrivilege,
        psycopg.IntegrityError,  # a limit of ours, or a user's key to a row that has to go
    ) as error:
        say(f"Error: {error}")
        sys.exit(1)
    except psycopg.OperationalError as error:
        say(f"Error: {error}\nFinished work is stored. Run the command again to carry on.")
        sys.exit(1)
