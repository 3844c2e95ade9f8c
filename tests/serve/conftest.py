"""One `pathrank serve` for the tests that only read the town, and servers in a thread for the rest."""

import threading
from contextlib import ExitStack, closing

import httpx
import pytest

from pathrank.db import connect
from pathrank.serve.app import create_server, listen
from pathrank.serve.guard import Access
from pathrank.serve.service import Service
from tests.serving import serving

SOUTH_WEST, NORTH_EAST = (-5.006, 45.496), (-4.994, 45.504)
ENDS = {"from": "-5.006,45.496", "to": "-4.994,45.504"}
OSRM_PATH = "/route/v1/driving/-5.006,45.496;-4.994,45.504"
MARKUP = "<script>document.title='ran'</script><img src=x> &#%"


def add_spurs(conn):
    """Matched paths turn into a side street and come back, which driven_route leaves out."""
    conn.execute(
        """UPDATE matched_path SET edge_ids = edge_ids[:2] || ARRAY[to_edge, reverse_id] || edge_ids[3:]
           FROM turn JOIN edge ON edge.id = to_edge
           WHERE from_edge = edge_ids[2] AND to_edge <> edge_ids[3] AND reverse_id IS NOT NULL"""
    )


@pytest.fixture(scope="package")
def served(new_database, town):
    """A connection to the served town, where a driver, a trip and the roads have markup in their names."""
    with connect(new_database(town)) as conn:
        conn.execute("UPDATE edge SET name = name || %s", [MARKUP])
        conn.execute(
            "UPDATE trip SET driver_id = %s, name = %s WHERE id = (SELECT max(id) FROM trip)", [MARKUP] * 2
        )
        yield conn


@pytest.fixture(scope="package")
def url(served):
    with serving(served.info.dbname) as address:
        yield address


@pytest.fixture
def http(url):
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        yield client


@pytest.fixture
def start_server():
    """A function that serves a connection's database, and returns a client."""
    with ExitStack() as stack:

        def start(conn, access=None, **options):
            service = stack.enter_context(closing(Service(conn, **options)))
            listener = stack.enter_context(listen("127.0.0.1", 0))
            server = create_server(service, access or Access())
            thread = threading.Thread(target=server.run, args=[[listener]])
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return stack.enter_context(httpx.Client(base_url=address, timeout=60, trust_env=False))

        yield start
