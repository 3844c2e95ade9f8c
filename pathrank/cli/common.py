"""What the commands share: options, and how errors reach the user."""

import sys
from typing import Annotated

import psycopg
import typer

from pathrank.errors import PathRankError
from pathrank.limits import MOST_ROUTES
from pathrank.progress import say

Database = Annotated[
    str | None,
    typer.Option(
        envvar="PATHRANK_DATABASE",
        show_default=False,
        help="A PostgreSQL URL, or the name of a database on the embedded server.",
    ),
]
Workers = Annotated[
    int | None, typer.Option(min=1, show_default="one a core, up to 8", help="Processes to work with.")
]
K = Annotated[int, typer.Option("-k", min=1, max=MOST_ROUTES, help="The most routes for a query.")]
By = Annotated[
    str | None, typer.Option(show_default="the active model", help="shortest, fastest, or a model's name.")
]


def new_app(description: str) -> typer.Typer:
    return typer.Typer(
        help=description, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )


def run_app(app: typer.Typer, name: str) -> None:
    try:
        app(prog_name=name)
    except (PathRankError, OSError, psycopg.errors.InsufficientPrivilege) as error:
        say(f"Error: {error}")
        sys.exit(1)
    except psycopg.OperationalError as error:
        say(f"Error: {error}\nFinished work is stored. Run the command again to carry on.")
        sys.exit(1)
