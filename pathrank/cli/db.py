"""`pathrank db`."""

from pathrank.cli.common import Database, new_app
from pathrank.db import connect, database_url, embedded
from pathrank.progress import say

app = new_app("Reach, stop or upgrade the database.")


@app.command()
def url(database: Database = None) -> None:
    """Print a URL for psql, psycopg or QGIS, starting the embedded server if need be."""
    connect(database).close()
    print(database_url(database))


@app.command()
def stop() -> None:
    """Stop the embedded server. The next command starts it again."""
    say("The server has stopped." if embedded.stop() else "The server was not running.")


@app.command()
def upgrade(database: Database = None) -> None:
    """Bring the schema up to this version of PathRank."""
    from pathrank.db import migrate

    migrate.upgrade(database_url(database))
    say("The schema is up to date.")
