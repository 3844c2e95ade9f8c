import pytest

from pathrank.db import connect
from tests.cli.operation.tools import contents


@pytest.fixture(scope="session")
def town(town_as_run):
    return town_as_run


@pytest.fixture(scope="session")
def undisturbed(server, new_database, town):
    """The contents of every table after a run in one process."""
    name = new_database(town)
    with connect(name) as conn:
        found = contents(conn)
    server.execute(f"DROP DATABASE {name} WITH (FORCE)")
    assert all(rows for rows, _ in found.values())
    return found
