import pytest

from pathrank.db import connect


@pytest.fixture(scope="package")
def shared_conn(new_database):
    with connect(new_database()) as connection:
        yield connection


@pytest.fixture
def db(shared_conn):
    """An empty database that is quicker to get than `conn`: all that a test does is rolled back."""
    with shared_conn.transaction(force_rollback=True):
        yield shared_conn
