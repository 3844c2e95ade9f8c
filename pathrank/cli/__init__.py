"""The `pathrank` command: a thin shell around the stages, which it imports only when they run."""

from pathrank.cli import analysis, db, export, ingest, stages, upkeep
from pathrank.cli.candidates import candidates
from pathrank.cli.common import new_app, run_app
from pathrank.cli.evaluate import evaluate
from pathrank.cli.forget import forget
from pathrank.cli.match import match
from pathrank.cli.matrix import matrix
from pathrank.cli.rank import rank
from pathrank.cli.run import demo, run
from pathrank.cli.score import score
from pathrank.cli.serve import serve
from pathrank.cli.train import train

app = new_app("Learn from a fleet's GPS history which routes drivers take, and rank the alternatives.")
app.command()(demo)
app.command()(run)
app.command()(upkeep.update)
app.command()(rank)
app.command()(matrix)
app.command()(serve)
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


def main() -> None:
    run_app(app, "pathrank")
