"""`python -m pathrank.ingest`, the same as `pathrank ingest`."""

from pathrank.cli.common import run_app
from pathrank.cli.ingest import app

run_app(app, "python -m pathrank.ingest")
