"""Data frames go through the same checks as files."""

import geopandas as gpd
import pandas as pd
import pytest
import shapely

import pathrank
from pathrank.errors import InputError
from tests import trip_files
from tests.ingest.roads.stored import edges
from tests.ingest.roads.test_formats import OSMNX_EDGES, as_graphml
from tests.networks import grid, lon_lat
from tests.trip_files import column, drive, fixes_of, stored

town, town_connection = trip_files.town, trip_files.town_connection
TRIPS = [drive(0, driver=7), drive(30, driver=8, y_m=200)]


def fixes():
    return pd.DataFrame([row for trip in TRIPS for row in trip])


def as_points(frame):
    return gpd.GeoDataFrame(
        frame[["driver_id", "time"]], geometry=gpd.points_from_xy(frame.lon, frame.lat), crs=4326
    )


def instants(frame):
    return pd.to_datetime(frame.time, unit="s", utc=True)


FORMS = {
    "numbers": lambda frame: frame,
    "local times": lambda frame: frame.assign(
        time=instants(frame).dt.tz_convert("Europe/Berlin").dt.tz_localize(None)
    ),
    "objects": lambda frame: frame.assign(time=instants(frame).dt.tz_convert("Asia/Tokyo")).astype(object),
    "categories and text": lambda frame: frame.astype({"driver_id": "category", "lon": "string"}),
    "projected points": lambda frame: as_points(frame).to_crs(32632).rename_geometry("place"),
    "time as the index": lambda frame: (
        as_points(frame).drop(columns="time").set_index(instants(frame).rename("t"))
    ),
    "several frames": lambda frame: [part for _, part in frame.groupby("driver_id")],
}


@pytest.mark.parametrize("form", FORMS)
def test_trips(town, form):
    pathrank.ingest_trips(town, FORMS[form](fixes()))
    assert stored(town) == fixes_of(*TRIPS)
    assert column(town, "SELECT driver_id FROM trip ORDER BY 1") == ["7", "8"]
    assert pathrank.ingest_trips(town, FORMS[form](fixes())).trips_added == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.rename(columns={"lon": "lat", "lat": "lon"}), "are swapped"),
        (
            lambda frame: frame.assign(time=["soon", *frame.time[1:]]),
            "frame:DataFrame, row 1: time is 'soon'",
        ),
        (lambda frame: frame[:0], "it has no rows"),
    ],
)
def test_refusals(town, change, message):
    with pytest.raises(InputError, match=message):
        pathrank.ingest_trips(town, change(fixes()))


def test_osmnx_edges_give_what_their_file_gives(conn, tmp_path):
    rows = [
        tags | {"key": 0, "geometry": shapely.LineString([lon_lat(*at) for at in points])}
        for points, tags in OSMNX_EDGES
    ]
    with conn.transaction(force_rollback=True):
        pathrank.ingest_roads(conn, as_graphml(tmp_path))
        expected = edges(conn)
    report = pathrank.ingest_roads(
        conn, gpd.GeoDataFrame(rows, crs=4326).set_index(["u", "v", "key"]).to_crs(3035)
    )
    assert (edges(conn), report.source) == (expected, "frame:GeoDataFrame")
    assert column(conn, "SELECT source FROM edge ORDER BY 1") == [1, 2, 2]


def test_the_whole_job(conn):
    roads = gpd.GeoDataFrame.from_features(grid(11, 3, 200), crs=4326)
    assert "2 of 2 are usable" in str(pathrank.run(conn, roads, fixes(), workers=1, weight_t=18))
    assert column(conn, "SELECT vehicle_weight_t FROM network") == [18]
