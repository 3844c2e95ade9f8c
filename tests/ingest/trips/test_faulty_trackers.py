"""Trackers that report wrong places and times, and feeds that nest their columns."""

import json
from functools import reduce

import numpy as np
import pytest

from pathrank.db import scalar
from pathrank.errors import InputError
from pathrank.ingest.trips import ingest_trips
from tests import trip_files
from tests.ingest.trips.test_real_files import DRIVE, KML_LINE, assert_is_the_drive, ddmm, kml
from tests.networks import lon_lat, road, store_roads, write_geojson
from tests.trip_files import START, column, drive, fixes_of, iso, stored, write_csv

town, town_connection = trip_files.town, trip_files.town_connection
ROLLOVER_S = 1024 * 7 * 86_400


def at(x_m, y_m):
    return dict(zip(("lon", "lat"), lon_lat(x_m, y_m), strict=True))


def write_fixes(folder, rows):
    return write_csv(folder / "log.csv", rows)


def write_line(folder, rows):
    times = [row["time"] if isinstance(row["time"], str) else iso(row["time"]) for row in rows]
    line = {"type": "LineString", "coordinates": [[row["lon"], row["lat"]] for row in rows]}
    return write_geojson(folder / "line.geojson", [{"properties": {"coordTimes": times}, "geometry": line}])


either_form = pytest.mark.parametrize("write", [write_fixes, write_line])
FALSE_PLACES = {
    "it keeps jumping to one place": {step: at(1500, 5000 + step % 3) for step in (3, 7, 8, 12, 16, 20)},
    "it freezes": dict.fromkeys(range(6, 15), at(250, 0)),
    "it starts where it was switched off": dict.fromkeys(range(4), at(200, 750)),
    "its first fix is stale": {0: at(200, 750)},
}


@either_form
@pytest.mark.parametrize("fault", FALSE_PLACES)
def test_false_positions_are_left_out_and_counted(town, tmp_path, write, fault):
    false = FALSE_PLACES[fault]
    report = ingest_trips(
        town, write(tmp_path, [row | false.get(step, {}) for step, row in enumerate(DRIVE)])
    )
    assert stored(town) == fixes_of([row for step, row in enumerate(DRIVE) if step not in false])
    assert report.fixes["false position"] == len(false)


def test_a_column_valid_is_obeyed_unless_it_is_turned_off(town, tmp_path):
    rows = [row | {"Valid": ["true", "", "false"][step % 3]} for step, row in enumerate(DRIVE)]
    assert ingest_trips(town, write_fixes(tmp_path, rows)).rows == {"stored": 14, "no position": 7}
    ingest_trips(town, write_fixes(tmp_path, rows[::-1]), valid_column="")
    assert_is_the_drive(town)


@pytest.mark.parametrize(
    "wild", ["2106-02-07T06:28:15Z", "0000-00-00 00:00:00", "1975-01-01", "4294967295", "2099-01-01"]
)
def test_a_few_wild_dates_cost_only_their_fixes(town, tmp_path, wild):
    rows = [row | {"time": wild} if step in (5, 9) else row for step, row in enumerate(DRIVE)]
    report = ingest_trips(town, write_fixes(tmp_path, rows))
    assert report.rows == {"stored": 19, "future time" if wild == "2099-01-01" else "impossible time": 2}
    town.execute("DELETE FROM trip")
    ingest_trips(town, write_line(tmp_path, rows))
    assert_is_the_drive(town)


@either_form
@pytest.mark.parametrize(("years", "message"), [(90, "not between 1980 and 2100"), (60, "future time")])
def test_a_column_of_wild_dates_is_refused(town, tmp_path, write, years, message):
    with pytest.raises(InputError, match=message):
        ingest_trips(
            town, write(tmp_path, [row | {"time": iso(row["time"] + years * 31e6)} for row in DRIVE])
        )


@either_form
@pytest.mark.parametrize("error_s", [-ROLLOVER_S, ROLLOVER_S])
def test_a_rollover_in_mid_trip_is_repaired(town, tmp_path, write, error_s):
    rows = [row | {"time": row["time"] + error_s * (step < 12)} for step, row in enumerate(DRIVE)]
    assert "1,024 weeks off" in str(ingest_trips(town, write(tmp_path, rows)))
    assert_is_the_drive(town)


def test_the_stored_trips_show_a_rollover_and_an_old_history_is_none(town, tmp_path):
    old = drive(-ROLLOVER_S - 86_400 * 400, driver="old")
    for rows in old, drive(0), drive(86_400 - ROLLOVER_S, driver="b"):
        ingest_trips(town, write_fixes(tmp_path, rows))
    assert stored(town) == fixes_of(old, drive(0), drive(86_400))


@either_form
def test_times_from_1970_are_elapsed_times(town, tmp_path, write):
    ingest_trips(town, write(tmp_path, [row | {"time": iso(row["time"] - START)[:-1]} for row in DRIVE]))
    assert town.execute("SELECT depart_at, ST_M(ST_GeometryN(fixes, 21)) FROM trip").fetchall() == [
        (None, 100)
    ]


def test_among_dates_a_clock_that_is_not_yet_set_gives_no_time(town, tmp_path):
    unset = [row | {"time": iso(5 * step)} for step, row in enumerate(DRIVE)]
    report = ingest_trips(
        town, write_fixes(tmp_path, unset[:3] + DRIVE[3:] + [row | {"driver_id": "b"} for row in unset])
    )
    assert report.rows == {"stored": 39, "no time": 3}
    assert column(town, "SELECT depart_at IS NULL FROM trip ORDER BY driver_id") == [True, False]


@pytest.mark.parametrize("shift_m", [(0, 0), (8, -6), (430, -210), (-90, -60)])
def test_an_offset_against_the_map_is_refused_with_its_size(conn, tmp_path, shift_m):
    random = np.random.default_rng(0)
    xs, ys = (np.cumsum(random.uniform(80, 220, 16)).round().tolist() for _ in "xy")
    streets = [road(f"h{y}", [(x, y) for x in xs]) for y in ys] + [
        road(f"v{x}", [(x, y) for y in ys]) for x in xs
    ]
    store_roads(conn, streets)
    for van in range(4, 12):  # a file is too small to tell alone
        along_m = np.arange(600, 1600, 80)
        for name, places in (
            ("x", np.c_[along_m, 0 * along_m + ys[van]]),
            ("y", np.c_[0 * along_m + xs[van], along_m]),
        ):
            places = places + shift_m + random.normal(0, 5, places.shape)
            rows = [at(*place) | {"time": START + 10 * step} for step, place in enumerate(places)]
            write_csv(tmp_path / f"{name}{van}.csv", rows)
    if np.hypot(*shift_m) > 40:
        with pytest.raises(InputError, match=r"an offset of \d+ m") as refusal:
            ingest_trips(conn, tmp_path)
        assert float(str(refusal.value).split("offset of ")[1].split()[0]) == pytest.approx(
            np.hypot(*shift_m), abs=8
        )
        assert scalar(conn, "SELECT count(*) FROM trip") == 0
    assert (
        ingest_trips(conn, tmp_path, crs="EPSG:4326" if np.hypot(*shift_m) > 40 else None).trips_added == 16
    )


JOURNEY = "VehicleActivity.MonitoredVehicleJourney."


@pytest.mark.parametrize(
    "header",
    [
        "header.timestamp,vehicle.vehicle.id,vehicle.timestamp,vehicle.position.longitude,vehicle.position.latitude",
        "vehicle_trip_start_time,vehicle_vehicle_id,vehicle_timestamp,vehicle_position_longitude,vehicle_position_latitude",
        f"ValidUntilTime,{JOURNEY}VehicleRef,VehicleActivity.RecordedAtTime,{JOURNEY}VehicleLocation.Longitude,"
        f"{JOURNEY}VehicleLocation.Latitude",
    ],
)
def test_columns_flattened_from_a_feed(town, tmp_path, header):
    lines = [f"{START + 999},van 1,{row['time']},{row['lon']},{row['lat']}\n" for row in DRIVE]
    (tmp_path / "feed.csv").write_text(f"{header}\n{''.join(lines)}")
    ingest_trips(town, tmp_path)
    assert_is_the_drive(town)
    assert column(town, "SELECT driver_id FROM trip") == ["van 1"]


def test_a_row_with_two_places_is_no_fix(town, tmp_path):
    rows = [{"time": START, "pickup_lon": 10, "pickup_lat": 50, "dropoff_lon": 10.01, "dropoff_lat": 50}]
    with pytest.raises(InputError, match="no column for longitude"):
        ingest_trips(town, write_fixes(tmp_path, rows))


@pytest.mark.parametrize(
    ("document", "name"),
    [
        ({"locations": [{"latitudeE7": 500000000}]}, "Google Takeout"),
        ({"timelineObjects": []}, "Google Takeout"),
        ({"semanticSegments": [], "rawSignals": []}, "Google Timeline"),
        ([{"visit": {}}, {"timelinePath": []}], "Google Timeline"),
        ({"count": 1, "data": [{"_type": "location"}]}, "OwnTracks"),
        ([{"_type": "location", "lon": 10, "lat": 50, "tid": "ab", "tst": START}], "OwnTracks"),
    ],
)
def test_a_phones_export_is_named_with_a_way_to_convert_it(town, tmp_path, document, name):
    (tmp_path / "export.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=f"{name}.*Convert it with `jq"):
        ingest_trips(town, tmp_path / "export.json")


def test_the_last_field_of_nmea_4_10_voids_no_fix(town, tmp_path):
    lines = []
    for row in DRIVE:
        clock = iso(row["time"])[11:19].replace(":", "")
        text = f"GNRMC,{clock},A,{ddmm(row['lat']):.5f},N,{ddmm(row['lon']):011.5f},E,19.4,90.0,150724,,,A,V"
        lines.append(f"${text}*{reduce(lambda total, letter: total ^ ord(letter), text, 0):02X}\n")
    (tmp_path / "a.nmea").write_text("".join(lines) + "$GNRMC,080145,A,5000.1,N,01000.1,E,,,150724,,,N,V\n")
    ingest_trips(town, tmp_path)
    assert_is_the_drive(town, 1e-6)


@pytest.mark.parametrize(
    "beside",
    [
        f"<TimeSpan><begin>{iso(START)}</begin><end>{iso(START + 100)}</end></TimeSpan>",
        KML_LINE.removeprefix("<Placemark>").removesuffix("</Placemark>"),
        f"<TimeStamp><when>{iso(START)}</when></TimeStamp><Point><coordinates>10,50</coordinates></Point>",
    ],
)
def test_what_stands_beside_a_kml_track_changes_nothing(town, tmp_path, beside):
    track = "".join(
        f"<when>{iso(r['time'])}</when><gx:coord>{r['lon']} {r['lat']} 0</gx:coord>" for r in DRIVE
    )
    (tmp_path / "a.kml").write_text(kml(f"<Placemark>{beside}<gx:Track>{track}</gx:Track></Placemark>"))
    ingest_trips(town, tmp_path)
    assert_is_the_drive(town)
