import pytest

from pathrank.db import connect
from tests.networks import grid, store_roads


@pytest.fixture(scope="package")
def town_database(new_database):
    with connect(new_database()) as conn:
        store_roads(conn, grid(11, 6, spacing_m=200))
        yield conn


@pytest.fixture
def town(town_database):
    """Two-way streets 200 m apart, h0 to h5 and v0 to v10, and no trips."""
    town_database.execute("DELETE FROM trip")
    return town_database
