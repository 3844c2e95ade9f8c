"""A grid of streets, 200 m apart, on which the map's own speeds are the usual ones."""

import pytest

from pathrank.db import connect
from tests.networks import grid, store_roads


@pytest.fixture(scope="session")
def streets(new_database):
    name = new_database()
    with connect(name) as connection:
        store_roads(connection, grid(11, 7, 200, maxspeed=50))
    return name


@pytest.fixture
def conn(server, new_database, streets, monkeypatch):
    name = new_database(streets)
    monkeypatch.setenv("PATHRANK_DATABASE", name)
    with connect(name) as connection:
        yield connection
    server.execute(f"DROP DATABASE {name} WITH (FORCE)")
