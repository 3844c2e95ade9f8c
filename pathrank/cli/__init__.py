"""The `pathrank` command: a thin shell around the stages, which it imports only when they run."""

from pathrank.cli import db
from pathrank.cli.common import new_app, run_app
from pathrank.cli.match import match

app = new_app("Learn from a fleet's GPS history which routes drivers take, and rank the alternatives.")
app.command()(match)
app.add_typer(db.app, name="db")


def main() -> None:
    run_app(app, "pathrank")
