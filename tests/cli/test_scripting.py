"""What scripts, cron and monitors need of the commands."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys
import tomllib
from datetime import datetime
from pathlib import Path

import psycopg
import pytest

from pathrank.db import database_url, scalar
from tests.cli.operation.tools import ROOT, Gate, Process, until
from tests.manual.examples import examples, needs


@pytest.fixture
def as_json(command):
    return lambda *arguments, **options: json.loads(
        command(*arguments, "--json", only_stdout=True, **options)
    )


def test_the_version(command):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert command("--version") == f"pathrank {project['version']}\n"


def test_status_models_and_loads_as_json(town_conn, town_files, command, as_json):
    status, models, (load,) = as_json("status", "--check"), as_json("models"), as_json("loads")
    trips, last_at = town_conn.execute("SELECT count(*), max(arrive_at) FROM trip").fetchone()
    assert (status["trips"], datetime.fromisoformat(status["last_trip_at"])) == (trips, last_at)
    assert status["usable_trips"] + sum(status["other_trips"].values()) == trips
    assert status["roads"]["edges"] == scalar(town_conn, "SELECT count(*) FROM edge")
    assert [status["active_model"]] == [one for one in models if one["name"] == "default"]
    assert (status["problems"], status["last_update"]) == ([], None)
    assert (load["trips"], load["sources"]) == (trips, [str(town_files[1])])
    local = scalar(
        town_conn, "SELECT to_char(%s AT TIME ZONE time_zone, 'YYYY-MM-DD HH24:MI') FROM network", [last_at]
    )
    assert f"Last trip: {local}." in command("status")
    assert command("status", "--check") == ""


def test_a_dash_writes_to_standard_output(town_conn, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("places.csv").write_text("place_id,lon,lat\nSão,-5.006,45.496\nb,-4.994,45.504\n", encoding="utf-8")
    for arguments, name in (
        ("rank --from -5.006,45.496 --to -4.994,45.504 --output", "routes.geojson"),
        ("tour --places places.csv --at 2030-03-05T08:00 --output", "tour.geojson"),
        ("export trips", "trips.csv"),
        ("matrix --places places.csv --output", "matrix.csv"),
    ):
        command(*arguments.split(), name)
        printed = command(*arguments.split(), "-", only_stdout=True)
        assert printed == Path(name).read_text(encoding="utf-8-sig")
    assert [row["origin"] for row in csv.DictReader(io.StringIO(printed))] == ["São", "São", "b", "b"]
    assert not Path("-").exists()


def test_json_has_its_keys_before_anything_is_loaded(conn, as_json):
    assert as_json("models") == as_json("loads") == []
    assert as_json("status").items() >= {"roads": None, "trips": 0, "active_model": None}.items()


def test_a_failed_update_fails_the_check_until_one_succeeds(town_conn, command, as_json, tmp_path):
    time, said = command("update", tmp_path / "anna.csv", status=1).split(" ", 1)
    assert datetime.fromisoformat(time).tzinfo
    assert f"failed: {said.removeprefix('Error: ')}" in command("status", "--check", status=1)
    assert as_json("status")["last_update"]["outcome"] == "failed"
    command("forget", "--driver", "anna")
    assert "anna" not in command("status", "--check", status=1)
    report = as_json("update")
    assert (report["trips_added"], report["active_model"]) == (0, report["earlier_model"])
    assert as_json("status", "--check")["last_update"]["outcome"] == "succeeded"


def test_a_killed_update_fails_the_check_and_a_running_one_does_not(town_conn, as_json, tmp_path):
    (tmp_path / "a.csv").write_text(
        "driver_id,time,lon,lat\nx,2024-05-01 08:00,-5,45.5\nx,2024-05-01 08:01,-5,45.504\n"
    )
    with Gate(town_conn, "trip_source") as gate, Process("pathrank", "update", tmp_path / "a.csv") as update:
        gate.wait_for(update)
        assert as_json("status", "--check")["last_update"]["outcome"] == "running"
        update.kill()
        until(lambda: as_json("status")["last_update"]["outcome"] != "running")
    assert "interrupted" in as_json("status", "--check", status=1)["problems"][0]


def test_a_file_that_is_set_aside_fails_the_check(town_conn, town_files, command, as_json, tmp_path):
    shutil.copy(town_files[1], tmp_path)
    (tmp_path / "cut.csv.gz").write_bytes(b"\x1f\x8b\x08")
    (problem,) = as_json("update", tmp_path)["set_aside"]
    assert command("status", "--check", status=1) == f"Set aside until it changes: {problem}\n"


def test_worse_quality_fails_the_check(town_conn, command):
    town_conn.execute(
        """UPDATE trip SET depart_at = depart_at + '60 days', arrive_at = arrive_at + '60 days' WHERE id <= 100;
           INSERT INTO trip_score (trip_id, model_id, ranker, similarity)
           SELECT id, 1, 'default', 0.2 + 0.6 * (id > 100)::integer FROM trip"""
    )
    assert re.match(r"Worse: agreement went from \S+ to 0.20", command("status", "--check", status=1))


@pytest.mark.parametrize(
    "arguments",
    [
        "status",
        "models",
        "loads",
        "serve",
        "live",
        "evaluate",
        "detours",
        "export trips a.csv",
        "update",
        "rank --from 1,1 --to 2,2",
    ],
)
def test_a_mistyped_database_is_not_created(server, command, arguments):
    assert "no database 'prto'" in command(*arguments.split(), "--database", "prto", status=1)
    assert not scalar(server, "SELECT count(*) FROM pg_database WHERE datname = 'prto'")


def test_reading_creates_neither_a_schema_nor_a_server(new_database, command, tmp_path, monkeypatch):
    url = database_url(new_database("template0"))
    assert "no tables of PathRank's" in command("status", "--database", url, status=1)
    with psycopg.connect(url) as conn:
        assert scalar(conn, "SELECT to_regnamespace('pathrank')") is None
    monkeypatch.setenv("PATHRANK_HOME", str(tmp_path))
    assert "`pathrank run" in command("status", status=1)
    assert not list(tmp_path.iterdir())


def test_a_users_view_lands_in_public(database, command):
    with psycopg.connect(command("db", "url", only_stdout=True).strip()) as conn:
        conn.execute("CREATE VIEW mine AS SELECT * FROM current_ranking")
        assert scalar(conn, "SELECT schemaname FROM pg_views WHERE viewname = 'mine'") == "public"


def test_systemd_accepts_the_manuals_units(tmp_path, command):
    units = [text for language, text in examples("deployment.md") if language == "ini"]
    for text in units:
        name = Path(text.splitlines()[0]).name
        (tmp_path / name).write_text(text.replace("/opt/pathrank/bin", str(Path(sys.executable).parent)))
        for line in text.splitlines():
            if line.startswith("Exec"):
                command(*line.split()[1:], "--help")  # which refuses an unknown command or option
    assert len(units) == 5
    done = subprocess.run(
        [needs("systemd-analyze"), "verify", *tmp_path.iterdir()], capture_output=True, text=True
    )
    assert (done.returncode, [line for line in done.stderr.splitlines() if "pathrank" in line]) == (0, [])
