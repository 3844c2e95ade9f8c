"""What the commands share: options, and how errors reach the user."""

import atexit
import gc
import inspect
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from functools import wraps
from pathlib import Path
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
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
STANDARD_OUTPUT = Path("-")

Command = Callable[..., None]


def with_options(name: str, build: Callable[..., Any], **annotations: Any) -> Callable[[Command], Command]:
    """Give a command the parameters of `build` as options. It gets what `build` makes of them as `name`.

    `annotations` stand in for those of `build`.
    """
    options = [
        one.replace(kind=one.KEYWORD_ONLY, annotation=annotations.get(one.name, one.annotation))
        for one in inspect.signature(build).parameters.values()
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapper(**arguments: Any) -> None:
            built = build(**{option.name: arguments.pop(option.name) for option in options})
            command(**arguments, **{name: built})

        parameters = [
            one for one in inspect.signature(command).parameters.values() if one.name != name
        ] + options
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {one.name: one.annotation for one in parameters}
        return wrapper

    return decorate


def _cluster_option(metavar: str, help_text: str) -> Any:
    return typer.Option(metavar=metavar, help=help_text, rich_help_panel="Many machines")


def _cluster(
    scheduler: Annotated[
        str | None, _cluster_option("ADDRESS", "Run the batches on this Dask cluster.")
    ] = None,
    replica: Annotated[
        list[str] | None, _cluster_option("URL", "Search on this read replica. Repeatable.")
    ] = None,
) -> AbstractContextManager[object]:
    return use_cluster(scheduler, replicas=replica or ())


class App(typer.Typer):
    """Every command that takes --workers also takes --scheduler and --replica."""

    def command(self, *arguments: Any, **options: Any) -> Callable[[Any], Any]:
        register = super().command(*arguments, **options)

        def decorate(command: Command) -> Command:
            @wraps(command)
            def wrapper(cluster: AbstractContextManager[object] | None = None, **given: Any) -> None:
                with redirect_stdout(PrintableOutput(sys.stdout)), cluster or nullcontext():
                    command(**given)

            has_workers = Workers in command.__annotations__.values()
            return register(with_options("cluster", _cluster)(wrapper) if has_workers else wrapper)

        return decorate


@contextmanager
def writing(file: Path, suffix: str) -> Iterator[Path]:
    """The file itself; or for `-`, one with this suffix that is then copied to standard output."""
    if file != STANDARD_OUTPUT:
        yield file
        return
    with tempfile.TemporaryDirectory() as folder:
        yield (draft := Path(folder) / f"output{suffix}")
        # A program gets the data as it is, and a terminal only what is printable.
        with draft.open(encoding="utf-8-sig", newline="") as lines:
            if isinstance(sys.stdout, PrintableOutput) and not sys.stdout.isatty():
                sys.stdout.stream.buffer.writelines(line.encode() for line in lines)
            else:
                sys.stdout.writelines(lines)
        sys.stdout.flush()


def name_of(file: Path) -> str:
    return "standard output" if file == STANDARD_OUTPUT else str(file)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=lambda moment: moment.isoformat()))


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
