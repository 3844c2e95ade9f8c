"""Logs as trackers, loggers and other tools write them. Each holds the one drive."""

import json
import zipfile
from datetime import UTC, datetime, timedelta, timezone
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely

from pathrank.errors import InputError
from pathrank.ingest.trips import ingest_trips
from tests import trip_files
from tests.networks import lon_lat, write_geojson
from tests.trip_files import START, column, drive, fixes_of, iso, stored, write_csv

town, town_connection = trip_files.town, trip_files.town_connection

DRIVE = drive(0, 21, driver="van 1", every_s=5, step_m=50)
POINTS = [shapely.Point(row["lon"], row["lat"]) for row in DRIVE]


def assert_is_the_drive(conn, tolerance_deg=1e-7):
    (trip,) = stored(conn)
    (expected,) = np.array(fixes_of(DRIVE))
    assert np.array(trip)[:, 0] == pytest.approx(expected[:, 0], abs=0.01, rel=0)
    assert np.array(trip)[:, 1:] == pytest.approx(expected[:, 1:], abs=tolerance_deg, rel=0)


def times(zone):
    """With no zone, on the roads' clock."""
    return [
        datetime.fromtimestamp(row["time"], zone or timezone(timedelta(hours=2))).replace(tzinfo=zone)
        for row in DRIVE
    ]


@pytest.mark.parametrize("zone", [UTC, timezone(timedelta(hours=-5)), None])
@pytest.mark.parametrize("suffix", ["parquet", "fgb", "gpkg"])
def test_instants_stay_instants_and_clock_times_are_local(town, tmp_path, suffix, zone):
    table, file = (
        pa.table({"time": times(zone), "geometry": shapely.to_wkb(POINTS)}),
        tmp_path / f"a.{suffix}",
    )
    if suffix == "parquet":
        pq.write_table(table, file)
    else:
        pyogrio.write_arrow(table, file, geometry_name="geometry", geometry_type="Point", crs="EPSG:4326")
    ingest_trips(town, file)
    assert_is_the_drive(town)


@pytest.mark.parametrize("place", [0, 7, len(DRIVE)])
@pytest.mark.parametrize("suffix", ["fgb", "gpkg"])
def test_a_feature_with_no_geometry_is_a_fix_with_no_position(town, tmp_path, suffix, place):
    rows = [{"time": time, "geometry": point.wkb} for time, point in zip(times(UTC), POINTS, strict=True)]
    rows.insert(place, {"time": rows[0]["time"] + timedelta(seconds=5 * place - 2), "geometry": None})
    layer = {"geometry_name": "geometry", "geometry_type": "Point", "crs": "EPSG:4326", "SPATIAL_INDEX": "NO"}
    pyogrio.write_arrow(pa.Table.from_pylist(rows), file := tmp_path / f"a.{suffix}", **layer)
    ingest_trips(town, file)
    assert_is_the_drive(town)
    assert column(town, "SELECT row_count FROM ingested_rows WHERE outcome = 'no position'") == [1]


def test_spark_timestamps_in_partitions(town, tmp_path):
    table = pa.Table.from_pylist(DRIVE).select(["lon", "lat"]).append_column("time", pa.array(times(UTC)))
    folder = tmp_path / "date=2024-07-15" / "vehicle_id=van%201"
    folder.mkdir(parents=True)
    pq.write_table(table, folder / "part-0.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    ingest_trips(town, tmp_path)
    assert_is_the_drive(town)
    assert column(town, "SELECT driver_id FROM trip") == ["van 1"]


def test_native_points_in_geoparquet(town, tmp_path):
    table = pa.table({"time": times(UTC), "place": [{"x": point.x, "y": point.y} for point in POINTS]})
    geo = {"primary_column": "place", "columns": {"place": {"encoding": "point"}}}
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), tmp_path / "a.parquet")
    ingest_trips(town, tmp_path)
    assert_is_the_drive(town)


def test_a_line_with_some_heights_and_some_times(town, tmp_path):
    coordinates = [[row["lon"], row["lat"], 310][: 2 + step % 2] for step, row in enumerate(DRIVE)]
    listed = [None if step % 4 else iso(row["time"]) for step, row in enumerate(DRIVE)]
    feature = {
        "properties": {"coordTimes": listed},
        "geometry": {"type": "LineString", "coordinates": coordinates},
    }
    ingest_trips(town, write_geojson(tmp_path / "a.geojson", [feature]))
    assert_is_the_drive(town)


def gpx(time_of, plan=""):
    points = "".join(
        f'<trkpt lon="{row["lon"]}" lat="{row["lat"]}"><time>{time_of(step) or ""}</time></trkpt>'
        for step, row in enumerate(DRIVE)
    )
    return f"<gpx>{plan}<trk><trkseg>{points}</trkseg></trk></gpx>"


@pytest.mark.parametrize(
    "time_of",
    [
        lambda step: step in (0, 20) and iso(START + 5 * step),
        lambda step: 2 < step < 18 and iso(START + 5 * step),
        lambda step: iso(START + 5 * step // 20 * 20),
        lambda step: iso(START + 5 * step) if step % 5 == 0 else "0001-01-01T00:00:00Z",
    ],
)
def test_a_track_with_some_times_keeps_its_shape(town, tmp_path, time_of):
    (tmp_path / "a.gpx").write_text(gpx(time_of))
    ingest_trips(town, tmp_path)
    assert_is_the_drive(town)


@pytest.mark.parametrize(
    "time_of",
    [
        lambda step: iso(START),
        lambda step: step == 0 and iso(START),
        lambda step: f"{iso(START)[:-1]}.{step:03}Z",
    ],
)
def test_a_track_with_useless_times_keeps_its_shape_and_departure(town, tmp_path, time_of):
    (tmp_path / "a.gpx").write_text(gpx(time_of))
    ingest_trips(town, tmp_path)
    assert stored(town) == fixes_of([row | {"time": START} for row in DRIVE])


def test_numbered_fixes_with_some_times(town, tmp_path):
    rows = [
        row | {"trip_id": "t", "seq": step} | ({"time": ""} if step % 10 else {})
        for step, row in enumerate(DRIVE)
    ]
    ingest_trips(town, write_csv(tmp_path / "a.csv", rows[::-1]))
    assert_is_the_drive(town)


def test_a_plan_beside_its_recording_is_no_trip(town, tmp_path):
    plan = "<rte>" + "".join(f'<rtept lon="{point.x}" lat="{point.y}"/>' for point in POINTS[::4]) + "</rte>"
    (tmp_path / "a.gpx").write_text(gpx(lambda step: iso(START + 5 * step), plan))
    assert ingest_trips(town, tmp_path).rows == {"stored": 21, "planned": 6}
    assert_is_the_drive(town)
    (tmp_path / "b.gpx").write_text(f"<gpx>{plan}</gpx>")
    assert ingest_trips(town, tmp_path).trips_added == 1


def log_of(places_m, every_s):
    return [
        dict(zip(("lon", "lat"), lon_lat(*place), strict=True))
        | {"driver_id": "van 1", "time": START + 100 + every_s * step}
        for step, place in enumerate(places_m, 1)
    ]


@pytest.mark.parametrize(
    ("every_s", "spread_m", "memory"), [(30, 45, 0), (5, 30, 0), (60, 80, 0), (10, 50, 0.98)]
)
def test_a_parked_tracker_drifts(town, tmp_path, every_s, spread_m, memory):
    noise = np.random.default_rng(0).normal(0, spread_m * (1 - memory**2) ** 0.5, (7200 // every_s, 2))
    for step in range(1, len(noise)):
        noise[step] += memory * noise[step - 1]
    onward = drive(7305, 21, driver="van 1", from_m=1000, every_s=5, step_m=50)
    ingest_trips(
        town, write_csv(tmp_path / "a.csv", DRIVE + log_of(noise + np.array([1000, 0]), every_s) + onward)
    )
    there, back = stored(town)
    assert (there[0][0], back[-1][0]) == (START, START + 7405)
    assert 20 <= min(len(there), len(back)) <= max(len(there), len(back)) <= 24


@pytest.mark.parametrize(
    "places_m",
    [
        [(1000 + 5 * step, 0) for step in range(120)],  # a queue
        [
            (1000 + 90 * np.sin(step / 4), 90 - 90 * np.cos(step / 4)) for step in range(120)
        ],  # round the block
    ],
)
def test_slow_driving_is_no_drift(town, tmp_path, places_m):
    noise = np.random.default_rng(0).normal(0, 8, (120, 2))
    assert ingest_trips(town, write_csv(tmp_path / "a.csv", DRIVE + log_of(places_m + noise, 5))).rows == {
        "stored": 141
    }


def sexagesimal(degrees):
    return int(degrees), int(degrees * 60 % 60), degrees * 3600 % 60


def ddmm(degrees):
    return int(degrees) * 100 + degrees % 1 * 60


PLACES = {
    "letters": lambda lon, lat: {"lon": f"{lon} E", "lat": f"N{lat}"},
    "seconds": lambda lon, lat: {
        "lon": "{}°{}'{:.3f}\"E".format(*sexagesimal(lon)),
        "lat": "N {} {} {:.3f}".format(*sexagesimal(lat)),
    },
    "ddmm": lambda lon, lat: {"lat": ddmm(lat), "N/S": "N", "lon": ddmm(lon), "E/W": "E"},
    "E7": lambda lon, lat: {"longitudeE7": round(lon * 1e7), "latitudeE7": round(lat * 1e7)},
    "semicircles": lambda lon, lat: {
        "position_long": round(lon / 180 * 2**31),
        "position_lat": round(lat / 180 * 2**31),
    },
    "one cell": lambda lon, lat: {"location": f"{lat:.7f}, {lon:.7f}"},
    "an empty geometry": lambda lon, lat: {
        "edge_ids": "",
        "geometry": "",
        "lon": "",
        "longitude": lon,
        "lat": lat,
    },
}


@pytest.mark.parametrize("form", PLACES)
def test_coordinates_as_loggers_and_people_write_them(town, tmp_path, form):
    rows = [{"tracked_at": row["time"]} | PLACES[form](row["lon"], row["lat"]) for row in DRIVE]
    ingest_trips(town, write_csv(tmp_path / "a.csv", rows))
    assert_is_the_drive(town, 1e-6)


@pytest.mark.parametrize("place", [{"lon": 10, "ew": "W"}, {"lon": "10°W"}, {"lon": "W 10° 0.0'"}])
def test_west_is_not_east(town, tmp_path, place):
    with pytest.raises(InputError, match="The first is at -10, 50"):
        ingest_trips(town, write_csv(tmp_path / "a.csv", [{"time": START, "lat": 50} | place]))


def test_ids_that_look_the_same_are_the_same(town, tmp_path):
    spellings = ["van 1", "van\u00a01", "\u200evan 1", "van 1\u200b", "v\u00adan\u202f1", "van 1\ufe0f"]
    rows = [row | {"driver_id": spellings[step % 6]} for step, row in enumerate(DRIVE)]
    ingest_trips(town, write_csv(tmp_path / "a.csv", rows))
    assert column(town, "SELECT driver_id FROM trip") == ["van 1"]


@pytest.mark.parametrize(("driver", "expected"), [("", ["7", "8"]), ("8", ["8", "vehicle_id 8"])])
def test_the_vehicle_stands_in_for_a_missing_driver(town, tmp_path, driver, expected):
    rows = drive(0, driver=driver, vehicle_id=7) + drive(0, driver="", y_m=400, vehicle_id=8)
    ingest_trips(town, write_csv(tmp_path / "a.csv", [{"timestamp": ""} | row for row in rows]))
    assert column(town, "SELECT driver_id FROM trip ORDER BY 1") == expected


def nmea():
    def sentence(text):
        return f"${text}*{reduce(lambda total, letter: total ^ ord(letter), text, 0):02X}\r\n"

    lines = []
    for row, time in zip(DRIVE, times(UTC), strict=True):
        place = f"{ddmm(row['lat']):.5f},N,{ddmm(row['lon']):011.5f},E"
        lines.append(sentence(f"GNGGA,{time:%H%M%S},{place},1,08,0.9,310,M,47,M,,"))
        lines.append(sentence(f"GNRMC,{time:%H%M%S}.00,A,{place},19.4,90.0,{time:%d%m%y},,"))
    void = sentence("GPRMC,080145,V,5000.1,N,01000.1,E,,,150724,,")
    return "".join([*lines, void, lines[-1].replace("0801", "0802"), "$GPRMC,0801"])


def kml(body):
    pin = "<Placemark><Point><coordinates>10,50</coordinates></Point></Placemark>"
    return f'<kml xmlns:gx="x"><Document>{pin}{body}</Document></kml>'


KML_LINE = "<Placemark><LineString><coordinates>10,50,0 10.01,50,0</coordinates></LineString></Placemark>"
LOGS = {
    "a.nmea": nmea(),
    "a.LOG": nmea(),
    "a.plt": "Geolife trajectory\nWGS 84\nAltitude is in Feet\nReserved 3\n0,2,255,My Track,0,0,2,8421376\n0\n"
    + "".join(f"{row['lat']},{row['lon']},0,50,{25569 + row['time'] / 86400:.10f},,\n" for row in DRIVE),
    "a.kml": kml(
        "<Placemark><gx:Track>"
        + "".join(f"<when>{iso(row['time'])}</when>" for row in DRIVE)
        + "".join(f"<gx:coord>{row['lon']} {row['lat']} 310</gx:coord>" for row in DRIVE)
        + "</gx:Track></Placemark>"
    ),
    "a.kmz": kml(
        "".join(
            f"<Placemark><name>{row['time']}</name><TimeStamp><when>{iso(row['time'])}</when></TimeStamp>"
            f"<Point><coordinates>{row['lon']},{row['lat']}</coordinates></Point></Placemark>"
            for row in DRIVE
        )
        + KML_LINE
    ),
}


@pytest.mark.parametrize("name", LOGS)
def test_what_loggers_write(town, tmp_path, name):
    if name.endswith("kmz"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("doc.kml", LOGS[name])
    else:
        (tmp_path / name).write_text(LOGS[name])
    ingest_trips(town, tmp_path)
    assert_is_the_drive(town, 1e-6)


def test_a_known_format_that_is_not_read_is_named(town, tmp_path):
    (tmp_path / "ride.fit").write_bytes(b"\x0e\x10.FIT")
    with pytest.raises(InputError, match=r"ride.fit: is a Garmin FIT file.*gpsbabel -i garmin_fit"):
        ingest_trips(town, tmp_path)


@pytest.mark.parametrize(
    "spelled",
    [
        lambda text: text.replace("<gpx>", '<gpx xmlns="http://www.topografix.com/GPX/1/1">'),
        lambda text: text.replace(
            "</trkpt>", "<extensions><undeclared:hr>90</undeclared:hr></extensions></trkpt>"
        ),
        lambda text: text.replace("<time>", "<Time>\n<!-- UTC -->").replace("</time>", "</Time>"),
    ],
)
def test_spellings_of_one_gpx_track(town, tmp_path, spelled):
    (tmp_path / "a.gpx").write_text(spelled(gpx(lambda step: iso(START + 5 * step))))
    assert ingest_trips(town, tmp_path).rows == {"stored": gpx(str).count("<trkpt")}
    assert column(town, "SELECT extract(epoch FROM depart_at) FROM trip") == [START]
