"""Learning does not grow with the map around the fleet, nor without end with its trips."""

import numpy as np
import osmium
import pytest

import pathrank
from pathrank.costs import stage
from pathrank.costs.sets import load_costs
from pathrank.db import scalar
from pathrank.network.graph import load_graph

ROWS = """
    SELECT purpose, min((SELECT count(*) FROM turn_cost WHERE cost_set_id = id)) FROM cost_set
    WHERE purpose <> 'ingest' GROUP BY 1
"""
FINAL = "SELECT max(id) FROM cost_set WHERE purpose = 'final'"


def three_times(roads, file):
    """The town, and two copies of its roads far to the east."""
    with osmium.SimpleWriter(str(file)) as writer:
        for kind in osmium.osm.NODE, osmium.osm.WAY:
            for copy in range(3):
                for item in osmium.FileProcessor(str(roads), kind):
                    if item.is_node():
                        changes = {"location": (item.lon + 0.2 * copy, item.lat)}
                    else:
                        changes = {"nodes": [node.ref + 10**7 * copy for node in item.nodes]}
                    writer.add(item.replace(id=item.id + 10**7 * copy, **changes))
    return file


def test_towns_without_trips_get_costs_and_take_no_part_in_the_fit(conn, town_files, tmp_path):
    roads, trips = town_files
    pathrank.ingest_roads(conn, three_times(roads, tmp_path / "three.osm.pbf"))
    pathrank.ingest_trips(conn, trips)
    pathrank.match_trips(conn, workers=1)
    pathrank.learn_costs(conn, workers=1)
    turns = scalar(conn, "SELECT count(*) FROM turn")
    assert dict(conn.execute(ROWS).fetchall()) == {"fold": turns // 3, "held_out": turns, "final": turns}
    assert pathrank.make_candidates(conn, workers=1).best_label > 0.9

    graph, costs = load_graph(conn), load_costs(conn, scalar(conn, FINAL))
    is_driven, is_far = costs.trip_count > 0, graph.point_xy_m[graph.point_starts[:-1], 0] > -5000
    factor = costs.edge_cost_s[0, 1:] / graph.travel_time_s[1:]
    assert not (is_driven & is_far).any()
    assert 0.5 < np.median(factor[is_far[1:]]) / np.median(factor[is_driven[1:]]) < 2


def test_trips_beyond_the_fitted_sample_are_still_counted(town_conn, monkeypatch):
    whole = load_costs(town_conn, scalar(town_conn, FINAL))
    monkeypatch.setattr(stage, "MOST_FINAL_TRIPS", 100)
    town_conn.execute("DELETE FROM cost_set WHERE purpose = 'final'")
    pathrank.learn_costs(town_conn, workers=1)
    sampled = load_costs(town_conn, scalar(town_conn, FINAL))
    assert sampled.trip_count.tolist() == whole.trip_count.tolist()
    assert sampled.edge_cost_s != pytest.approx(whole.edge_cost_s)
