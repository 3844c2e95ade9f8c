"""The `pathrank` command: a thin shell around the stages, which it imports only when they run."""

import sys
from contextlib import nullcontext
from typing import Annotated

import typer

from pathrank.cli import analysis, db, export, ingest, stages, upkeep
from pathrank.cli.candidates import candidates
from pathrank.cli.common import new_app, run_app
from pathrank.cli.evaluate import evaluate
from pathrank.cli.forget import forget
from pathrank.cli.live import live
from pathrank.cli.match import match
from pathrank.cli.matrix import matrix
from pathrank.cli.rank import rank
from pathrank.cli.run import demo, run
from pathrank.cli.score import score
from pathrank.cli.serve import serve
from pathrank.cli.tour import tour
from pathrank.cli.train import train
from pathrank.progress import as_log

# What these say ends up in a log, unless it goes to a terminal.
UNATTENDED = "serve", "live", "update", "score"

app = new_app("Learn from a fleet's GPS history which routes drivers take, and rank the alternatives.")
app.command()(demo)
app.command()(run)
app.command()(upkeep.update)
app.command()(rank)
app.command()(matrix)
app.command()(tour)
app.command()(serve)
app.command()(live)
app.add_typer(export.app, name="export")
app.command()(stages.status)

app.add_typer(ingest.app, name="ingest", rich_help_panel="Stages")
for stage in match, stages.costs, candidates, train, evaluate, score:
    app.command(rich_help_panel="Stages")(stage)

for report in analysis.detours, analysis.preferences:
    app.command(rich_help_panel="Analysis")(report)

for chore in upkeep.loads, upkeep.models, upkeep.activate, upkeep.rollback, upkeep.prune, forget:
    app.command(rich_help_panel="Upkeep")(chore)
app.add_typer(db.app, name="db", rich_help_panel="Upkeep")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"pathrank {version('pathrank')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    is_logged = "".join(sys.argv[1:2]) in UNATTENDED and not sys.stderr.isatty()
    with as_log() if is_logged else nullcontext():
        run_app(app, "pathrank")
