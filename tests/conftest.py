"""Every test gets a real database: a copy of a migrated template on a server of the test run's own."""

import os
import signal
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

from pathrank.db import connect, database_url, embedded
from pathrank.db.connection import open_connection

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
# A shell's background jobs ignore Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """An administrator's connection to the server."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATHRANK_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("PATHRANK_DATABASE", raising=False)
        try:
            with open_connection(database_url("postgres")) as admin:
                admin.execute("ALTER SYSTEM SET fsync = off")
                admin.execute("SELECT pg_reload_conf()")
                connect("migrated").close()
                yield admin
        finally:
            embedded.stop()


@pytest.fixture(scope="session")
def new_database(server):
    """A function that copies a database, by default an empty migrated one, and returns the copy's name."""

    def create(template="migrated"):
        name = f"test_{uuid.uuid4().hex}"
        server.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name

    return create


@pytest.fixture
def database(server, new_database, monkeypatch):
    """The name of a fresh database, which commands started by the test use too."""
    name = new_database()
    monkeypatch.setenv("PATHRANK_DATABASE", name)
    yield name
    server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def conn(database):
    with connect(database) as connection:
        yield connection


@pytest.fixture(scope="session")
def town_files(tmp_path_factory):
    """The roads and trips of a small simulated town."""
    from pathrank.demo.town import write_town

    return write_town(tmp_path_factory.mktemp("town"), trips=300, size="small")


@pytest.fixture(scope="session")
def town_as_run(new_database, town_files):
    """The name of a database where the whole job has run on that town. Copy it; do not connect to it."""
    from pathrank.pipeline import run

    name = new_database()
    with connect(name) as connection:
        run(connection, *town_files, workers=1)
    return name


@pytest.fixture(scope="session")
def town(new_database, town_as_run):
    """The same with the network active, which so few trips cannot show to be better than the costs."""
    from pathrank.rankers.models import get_model
    from pathrank.score.stored import score_queries
    from pathrank.upkeep.versions import activate, unpin

    name = new_database(town_as_run)
    with connect(name) as connection:
        activate(connection, get_model(connection, "default"))
        unpin(connection)
        connection.execute("DELETE FROM ranked_path; UPDATE model SET replaced_id = 1 WHERE is_active")
        score_queries(connection, workers=1)
    return name


@pytest.fixture
def town_conn(server, new_database, town, monkeypatch):
    """A connection to a fresh copy of `town`, which commands started by the test use too."""
    name = new_database(town)
    monkeypatch.setenv("PATHRANK_DATABASE", name)
    with connect(name) as connection:
        yield connection
    server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("PATHRANK_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real data sets are absent; set PATHRANK_TEST_DATA to their folder")
    return folder
