"""A small fleet whose drivers have habits that the map does not explain."""

import csv
import random
from datetime import UTC, datetime, timedelta

import networkx as nx
import pytest
from typer.testing import CliRunner

from pathrank.candidates.stage import trip_queries
from pathrank.candidates.strategies import StrategyOptions
from pathrank.cli import app
from pathrank.db import connect
from pathrank.history.plan import make_plan
from pathrank.ingest.trips import ingest_trips
from pathrank.match import match_trips
from pathrank.network.graph import load_graph
from pathrank.rankers.choices import choices_from, fetch_rows
from pathrank.rankers.paper.options import PaperSettings
from pathrank.train.classical import train_baselines
from pathrank.upkeep.retrain import train_variant
from tests.networks import road, store_roads

SIDE = 5
TRIPS = 260


def blocks():
    """A crooked grid, with a road for each block's side: (road id, from, to)."""
    draw = random.Random(0)
    places = {
        (x, y): (150 * x + draw.uniform(-25, 25), 150 * y + draw.uniform(-25, 25))
        for x in range(SIDE)
        for y in range(SIDE)
    }
    links = [(a, b) for a in places for b in ((a[0] + 1, a[1]), (a[0], a[1] + 1)) if b in places]
    return places, {f"r{number}": link for number, link in enumerate(links)}


def write_paths(file, *, test_trips_keep_to=None):
    """Drivers keep to the outer ring where they can. The newest trips, the test split, may differ."""
    places, links = blocks()
    draw, start = random.Random(1), datetime(2024, 3, 4, tzinfo=UTC)
    with file.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["trip_id", "driver_id", "depart_at", "edge_ids"])
        for number in range(TRIPS):
            is_changed = test_trips_keep_to is not None and number / (TRIPS - 1) > 0.85
            liked = test_trips_keep_to if is_changed else (0, SIDE - 1)
            graph = nx.Graph()
            for name, (a, b) in links.items():
                is_liked = any(a[axis] == b[axis] in liked for axis in (0, 1))
                graph.add_edge(a, b, name=name, weight=(0.6 if is_liked else 1) + int(name[1:]) / 1000)
            ends = draw.sample(sorted(places), 2)
            while min(abs(a - b) for a, b in zip(*ends, strict=True)) < 2:
                ends = draw.sample(sorted(places), 2)
            path = nx.shortest_path(graph, *ends, weight="weight")
            roads = " ".join(graph.edges[step]["name"] for step in nx.utils.pairwise(path))
            driver = f"{'new' if is_changed else 'driver'} {number % 3}"
            writer.writerow([f"t{number}", driver, (start + timedelta(hours=number)).isoformat(), roads])
    return file


def load_fleet(conn, paths_file):
    places, links = blocks()
    store_roads(conn, [road(name, [places[a], places[b]]) for name, (a, b) in links.items()])
    ingest_trips(conn, paths_file)
    match_trips(conn, workers=1)
    assert len(make_plan(conn).history.trip_id) == TRIPS


@pytest.fixture(scope="session")
def fleet_template(new_database, tmp_path_factory):
    """The name of a database that has been through ingest and match, and no further."""
    name = new_database()
    with connect(name) as conn:
        load_fleet(conn, write_paths(tmp_path_factory.mktemp("fleet") / "paths.csv"))
    return name


QUICK = {"strategy": StrategyOptions(layers=10), "workers": 1}


def train_all(conn):
    train_variant(conn, "paper", PaperSettings(embedding_size=16, most_epochs=4), **QUICK)
    train_baselines(conn, **QUICK)


@pytest.fixture(scope="session")
def trained_template(new_database, fleet_template):
    """The name of a copy that has the model `paper` and all baselines."""
    name = new_database(fleet_template)
    with connect(name) as conn:
        train_all(conn)
    return name


@pytest.fixture
def fleet(server, new_database, trained_template, monkeypatch):
    """A connection to a fresh copy of that, which commands use too."""
    name = new_database(trained_template)
    monkeypatch.setenv("PATHRANK_DATABASE", name)
    with connect(name) as conn:
        yield conn
    server.execute(f"DROP DATABASE {name} WITH (FORCE)")


def command(line):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def choices_of(conn, model, count=40):
    query_ids = trip_queries(conn, make_plan(conn).training[:count].tolist())
    return choices_from(load_graph(conn), fetch_rows(conn, model.candidate_set_id, query_ids))
