"""Loads remember their options, set bad files aside, and can be undone."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from pathrank.cli import app
from pathrank.db import scalar
from pathrank.errors import InputError, PathRankError
from pathrank.ingest.options import TripOptions
from pathrank.ingest.trips import ingest_trips
from pathrank.upkeep.forget import forget
from pathrank.upkeep.status import describe, list_loads
from tests import trip_files
from tests.networks import grid, store_roads
from tests.trip_files import column, drive, fixes_of, iso, stored, write_csv
from tests.upkeep.test_forget import add_model

town, town_connection = trip_files.town, trip_files.town_connection
DAYS = [drive(86_400 * day, 10) for day in range(3)]


def zoneless(rows):
    return [row | {"time": iso(row["time"])[:-1]} for row in rows]


@pytest.mark.parametrize("name", ["log.csv", "other.csv"])
def test_the_same_name_or_columns_get_the_same_options(town, tmp_path, name):
    ingest_trips(town, write_csv(tmp_path / "log.csv", zoneless(DAYS[0])), time_zone="UTC")
    extra = {"speed": 1} if name == "log.csv" else {}
    rows = [row | extra for row in zoneless(DAYS[0] + DAYS[1])]
    report = ingest_trips(town, write_csv(tmp_path / name, rows), gap_s=900)
    assert "read as in load 1, with --time-zone=UTC --gap-s=900" in str(report)
    assert stored(town) == fixes_of(*DAYS[:2])


def test_a_given_option_comes_first_and_other_columns_get_none(town, tmp_path):
    late = [[row | {"time": row["time"] + 7200} for row in rows] for rows in DAYS]
    ingest_trips(town, write_csv(tmp_path / "log.csv", zoneless(DAYS[0])), time_zone="UTC")
    ingest_trips(town, write_csv(tmp_path / "other.csv", [row | {"speed": 1} for row in zoneless(late[1])]))
    ingest_trips(town, write_csv(tmp_path / "log.csv", zoneless(late[2])), time_zone="Europe/Berlin")
    assert stored(town) == fixes_of(*DAYS)


def test_a_driver_is_not_passed_on_to_another_file(town, tmp_path):
    logs = [[{key: row[key] for key in ("time", "lon", "lat")} for row in rows] for rows in DAYS]
    ingest_trips(town, write_csv(tmp_path / "first.csv", logs[0]), driver="ann")
    ingest_trips(town, write_csv(tmp_path / "second.csv", logs[1]))
    assert column(town, "SELECT driver_id FROM trip ORDER BY id") == ["ann", None]


def test_a_folder_remembers_how_its_files_open(town, tmp_path):
    for day, options in enumerate([{"header": "lon,lat,driver,time", "encoding": "utf-16"}, {}]):
        lines = "".join(",".join(map(str, row.values())) + "\n" for row in DAYS[day])
        (tmp_path / f"{day}.csv").write_text(lines, "utf-16")
        ingest_trips(town, tmp_path, **options)
    assert stored(town) == fixes_of(*DAYS[:2])


def test_each_source_of_a_load_is_cut_by_its_own_options(town, tmp_path):
    ingest_trips(town, write_csv(tmp_path / "taxi.csv", drive(0, busy=1)), trip_flag="busy")
    write_csv(tmp_path / "taxi.csv", drive(5000, busy=1) + drive(5120, from_m=1200, step_m=0, busy=0))
    write_csv(tmp_path / "van.csv", drive(0, driver="van"))
    ingest_trips(town, tmp_path)
    assert stored(town) == fixes_of(drive(0), drive(5000), drive(0))


def test_options_survive_their_text():
    options = TripOptions(trip_flag="in use", driver_column="", time_format="dmy", gap_s=90.5, header="a, b")
    assert TripOptions.from_flags(options.as_flags()) == options


def test_an_undo_takes_only_the_newest_load_of_a_source(town, tmp_path):
    for rows in DAYS:
        ingest_trips(town, write_csv(tmp_path / "today.csv", rows))
    assert forget(town, source=tmp_path / "today.csv").load_id == 3
    assert stored(town) == fixes_of(*DAYS[:2])
    forget(town, load=1)
    assert stored(town) == fixes_of(DAYS[1])
    with pytest.raises(PathRankError, match="no load 1 to undo"):
        forget(town, load=1)


def test_the_commands_list_loads_and_undo_the_last(conn, tmp_path):
    store_roads(conn, grid(11, 3, 200))
    for name, rows in {"a": DAYS[0], "b": DAYS[1] + DAYS[2], "copy": DAYS[0][:4]}.items():
        ingest_trips(conn, write_csv(tmp_path / f"{name}.csv", rows), stop_s=200)
    assert "Undid load 2.\nDeleted 2 trips" in CliRunner().invoke(app, ["forget", "--load", "last"]).output
    rows = [line.split() for line in CliRunner().invoke(app, ["loads"]).output.splitlines()[1:]]
    assert [(row[0], row[3], *row[5:]) for row in rows] == [
        ("1", "1", "--stop-s=200"),
        ("2", "0", "--stop-s=200", "(undone)"),
        ("3", "0", "--stop-s=200"),
    ]


@pytest.mark.parametrize("given_as", ["", "*.csv"])
def test_only_naming_a_file_brings_it_back(town, tmp_path, given_as):
    file = write_csv(tmp_path / "log.csv", zoneless(DAYS[0]))
    ingest_trips(town, tmp_path, time_zone="Asia/Tokyo")
    forget(town, load="last")
    assert "their load was undone" in str(ingest_trips(town, tmp_path / given_as))
    assert stored(town) == []
    assert "Tokyo" not in str(ingest_trips(town, file))
    assert len(stored(town)) == 1


@settings(
    max_examples=12, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(
    order=st.permutations(range(4)), undone=st.lists(st.integers(0, 3), min_size=1, max_size=3, unique=True)
)
def test_an_undo_leaves_what_the_other_loads_alone_would(town, tmp_path, order, undone):
    rows = drive(0, 32, every_s=100, step_m=100)
    files = [write_csv(tmp_path / f"{part}.csv", rows[8 * part : 8 * part + 8]) for part in range(4)]
    results = []
    for loaded, forgotten in (order, undone), ([part for part in order if part not in undone], []):
        with town.transaction(force_rollback=True):
            for part in loaded:
                ingest_trips(town, files[part])
            for part in forgotten:
                forget(town, source=files[part])
            results.append((stored(town), column(town, "SELECT name FROM trip ORDER BY 1")))
    assert results[0] == results[1]


def test_only_the_models_that_saw_the_undone_fixes_are_stale(conn, tmp_path):
    store_roads(conn, grid(11, 3, 200))
    rows = drive(0, 30, every_s=100, step_m=100)
    for name, part in ("before", rows[:5] + rows[20:]), ("after", rows[5:20]):
        ingest_trips(conn, write_csv(tmp_path / f"{name}.csv", part))
        add_model(conn, name, column(conn, "SELECT id FROM trip ORDER BY id"))
    assert forget(conn, load=2).stale_models == ["after"]


BROKEN = {
    "empty.csv": b"",
    "half.parquet": b"PAR1\x15",
    "half.csv.gz": b"\x1f\x8b\x08\x00",
    "half.gpx": b"<gpx><trk><trkseg><trkpt lon=",
    "bad row.csv": b"driver_id,time,lon,lat\nb,1721030400,10,50\nb,1721030420,10.001,north\n",
    "paths.csv": b"trip_id,edge_ids\n1,x y z\n",
    "two vehicles.csv": b"time,lon,lat\n"
    + b"".join(b"%d,%f,50\n" % (1721030400 + step, 10 + step % 2 / 50 + step / 5000) for step in range(40)),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_bad_file_in_a_folder_is_set_aside(town, tmp_path, name):
    write_csv(tmp_path / "good.csv", DAYS[0])
    (tmp_path / name).write_bytes(BROKEN[name])
    for _ in range(2):
        (problem,) = ingest_trips(town, tmp_path).set_aside
    assert problem.startswith(str(tmp_path / name))
    assert stored(town) == fixes_of(DAYS[0])
    assert describe(town).count(problem) == list_loads(town).count(problem) == 1
    with pytest.raises(InputError):
        ingest_trips(town, tmp_path / name)


@pytest.mark.parametrize("mend", [lambda file: write_csv(file, DAYS[1]), lambda file: file.unlink()])
def test_a_file_is_set_aside_until_it_changes_or_goes(town, tmp_path, mend):
    write_csv(tmp_path / "good.csv", DAYS[0])
    (file := tmp_path / "late.csv").touch()
    assert "Set aside until it changes" in str(ingest_trips(town, tmp_path))
    mend(file)
    assert ingest_trips(town, tmp_path).trips_added == file.exists()
    assert "Set aside" not in describe(town)


@pytest.mark.parametrize("cut", [1, 3, 9, 11, 20])
def test_a_last_line_that_is_being_written_is_not_stored(town, tmp_path, cut):
    text = "driver,time,lat,lon\n" + "".join(
        f"a,{r['time']},{r['lat']:.7f},{r['lon']:.7f}\n" for r in DAYS[0]
    )
    (tmp_path / "log.csv").write_text(text[: -1 - cut])
    assert ingest_trips(town, tmp_path).rows == {"stored": 9, "unfinished line": 1}
    (tmp_path / "log.csv").write_text(text[:-1])
    ingest_trips(town, tmp_path)
    assert stored(town) == fixes_of(DAYS[0])


def test_nor_is_that_of_a_file_with_an_object_on_each_line(town, tmp_path):
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, DAYS[0]))[:-5])
    assert ingest_trips(town, tmp_path).rows == {"stored": 9, "unfinished line": 1}


def test_a_short_last_line_is_loaded_once_its_file_rests(town, tmp_path):
    (file := tmp_path / "log.csv").write_text("time,lat,lon\n1721030400,50,10.0011\n1721030420,50,10.002")
    assert ingest_trips(town, file).rows["unfinished line"] == 1
    os.utime(file, (0, time.time() - 7200))
    ingest_trips(town, file)
    assert scalar(town, "SELECT count(*) FROM trip_fix") == 2


FORMS = {
    "fixes": lambda name: [{"trip_id": name, **row, "driver_id": ""} for row in DAYS[0]],
    "line": lambda name: [{"trip_id": name, "time": 1721030401, "polyline": [[10, 50], [10.01, 50]]}],
    "path": lambda name: [{"trip_id": name, "time": 1721030400, "end_time": 1721030500, "edge_ids": "h0 v1"}],
}


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_a_trip_with_no_driver_is_the_same_under_another_id(town, tmp_path, form, at_once):
    files = [write_csv(tmp_path / f"export-{name}.csv", FORMS[form](name)) for name in ("7", "1234")]
    for load in [files] if at_once else files:
        ingest_trips(town, load)
    assert scalar(town, "SELECT count(*) FROM trip") == 1


def test_two_vehicles_that_leave_together_are_two_trips(town, tmp_path):
    for y_m in 0, 200:
        ingest_trips(town, write_csv(tmp_path / "log.csv", drive(0, driver="", y_m=y_m, trip_id=y_m)))
    assert scalar(town, "SELECT count(*) FROM trip") == 2


KILLED_WHILE_SORTING = """
import os, signal, sys, pathlib, pathrank
from pathrank.ingest.trips import sorting

def die(*_):
    (spill,) = pathlib.Path(os.environ["TMPDIR"]).glob("pathrank-sort-*")
    (spill / "fixes").write_text("as DuckDB spills them")
    os.killpg(0, signal.SIGKILL)

sorting.series_starts = die
pathrank.ingest_trips(pathrank.connect(), sys.argv[1])
"""


def test_a_killed_load_leaves_no_fixes_behind(conn, tmp_path):
    store_roads(conn, grid(11, 3, 200))
    (scratch := tmp_path / "tmp").mkdir()
    (scratch / "pathrank-sort-of-a-power-cut" / "fixes").mkdir(parents=True)
    file = write_csv(tmp_path / "log.csv", [row for rows in DAYS for row in rows])
    command = [sys.executable, "-c", KILLED_WHILE_SORTING, file]
    # The output ends only when the janitor has gone too.
    done = subprocess.run(
        command, env=os.environ | {"TMPDIR": str(scratch)}, start_new_session=True, capture_output=True
    )
    assert done.returncode == -signal.SIGKILL, done.stderr
    assert list(scratch.iterdir()) == []
