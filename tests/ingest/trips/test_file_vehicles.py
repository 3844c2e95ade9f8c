"""A file's name is the driver where each file is one vehicle, and only there."""

from pathlib import Path

import pytest

from pathrank.ingest.trips import ingest_trips
from pathrank.ingest.trips.vehicles import vehicle_in_name
from pathrank.upkeep.forget import forget
from tests import trip_files
from tests.trip_files import column, drive, write_csv

town, town_connection = trip_files.town, trip_files.town_connection
DAY_S = 86_400


def write_log(file, *starts_s, y_m=0, with_ids=False):
    file.parent.mkdir(exist_ok=True)
    rows = [
        {key: row[key] for key in ("time", "lon", "lat")} | ({"trip_id": start_s} if with_ids else {})
        for start_s in starts_s
        for row in drive(start_s, y_m=y_m)
    ]
    return write_csv(file, rows)


def drivers(conn):
    return column(conn, "SELECT driver_id FROM trip ORDER BY 1")


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/fleet/anna.csv.gz", "anna"),
        ("/fleet/AB-123_2024-07-15.csv", "AB-123"),
        ("/fleet/van 1/15.07.2024.gpx", "van 1"),
        ("/fleet/bus7/2024/07/15.csv", "bus7"),
        ("/Data/000/Trajectory/20081023025304.plt", "000"),
        ("/fleet/trip_18.csv", "fleet"),
        ("/fleet/part-00001-a3f.parquet", "fleet"),
    ],
)
def test_the_name_without_dates_and_parts(path, name):
    assert vehicle_in_name(Path(path)) == name


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"anna.csv": (0, 5000), "bo.csv": (10, 9000)}, ["anna", "anna", "bo", "bo"]),
        ({"van1.csv": (0,), "van2.csv": (5000,)}, ["van1", "van2"]),
        ({"2024-07-15.csv": (0, 5000), "2024-07-16.csv": (DAY_S, DAY_S + 5000)}, [None] * 4),
        ({"early.csv": (0, 5000), "late.csv": (20_000, 25_000)}, [None] * 4),
        ({"1.csv": (0,), "2.csv": (10,), "3.csv": (20,)}, [None] * 3),  # a file a trip
        ({"north.csv": (0, 20), "south.csv": (10, 30)}, [None] * 4),  # each is several vehicles
    ],
)
def test_the_trips_must_bear_the_names_out(town, tmp_path, files, expected):
    for row, (name, starts_s) in enumerate(files.items()):
        write_log(tmp_path / name, *starts_s, y_m=200 * row, with_ids=True)
    report = ingest_trips(town, tmp_path)
    assert drivers(town) == expected
    assert ("its name is the driver" in str(report)) == any(expected)


def test_later_files_keep_the_driver_double_nothing_and_stay_forgotten(town, tmp_path):
    ingest_trips(town, write_log(tmp_path / "anna" / "2024-07-15.csv", 0, 5000))
    assert drivers(town) == [None, None]
    ingest_trips(town, write_log(tmp_path / "bo" / "2024-07-15.csv", 10, 5010, y_m=200))
    grown = write_log(tmp_path / "anna" / "2024-07-15.csv", 0, 5000, 9000)
    assert ingest_trips(town, grown).trips_added == 1
    assert drivers(town) == ["anna"] * 3 + ["bo"] * 2
    forget(town, driver="anna")
    assert ingest_trips(town, write_log(grown, 0, 5000, 9000, 12_000)).rows == {"forgotten": 24}


def test_it_can_be_turned_off(town, tmp_path):
    ingest_trips(town, write_log(tmp_path / "van1.csv", 0), driver_column="")
    assert drivers(town) == [None]
