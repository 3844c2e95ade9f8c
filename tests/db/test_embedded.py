import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from pathrank.db import connect, database_url, embedded, programs, scalar
from pathrank.errors import PathRankError
from tests.manual.examples import needs


def test_two_first_commands_share_one_private_server(tmp_path):
    environment = {
        **os.environ,
        "PATHRANK_HOME": str(tmp_path / ("a long name with spaces " * 6)),
        "PATHRANK_DATABASE": "",
    }

    def start(*arguments):
        command = [sys.executable, "-m", "pathrank", "db", *arguments]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    try:
        urls = [process.communicate()[0].strip() for process in [start("url"), start("url")]]
        assert urls[0] == urls[1]
        with psycopg.connect(urls[0]) as conn:
            assert conn.execute("SHOW listen_addresses").fetchone() == ("",)
            assert conn.execute("SELECT count(*) FROM pathrank.alembic_version").fetchone() == (1,)
            assert stat.S_IMODE(Path(conn.info.host).stat().st_mode) == 0o700
    finally:
        start("stop").communicate()
    with pytest.raises(psycopg.OperationalError):
        psycopg.connect(urls[0])


@pytest.mark.parametrize("name", ["a b", "x; DROP DATABASE y", "mysql://host/db", "n" * 64])
def test_a_bad_database_name_is_refused(name):
    with pytest.raises(PathRankError, match="must be a URL"):
        database_url(name)


def test_the_server_restarts_if_its_socket_is_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("PATHRANK_HOME", str(tmp_path))
    monkeypatch.setattr(embedded, "START_TIMEOUT_S", 30)
    try:
        embedded.database_url("postgres")
        shutil.rmtree(embedded._socket_folder())
        with psycopg.connect(embedded.database_url("postgres")) as conn:
            assert conn.execute("SELECT 1").fetchone() == (1,)
    finally:
        embedded.stop()


def test_without_the_download_the_systems_postgresql_is_used(tmp_path, monkeypatch):
    programs_of_debian = Path(needs("/usr/lib/postgresql/15/bin/initdb")).parent
    monkeypatch.setenv("PATHRANK_HOME", str(tmp_path))
    monkeypatch.delenv("PATHRANK_POSTGRES_BIN", raising=False)
    monkeypatch.delenv("PATHRANK_NO_DOWNLOAD", raising=False)
    try:
        # First as on ARM. Then where the download is to be had, which could not open this data.
        for machine in "aarch64", "x86_64":
            monkeypatch.setattr(programs.platform, "machine", lambda machine=machine: machine)
            with connect("fleet") as conn:
                used = scalar(conn, "SELECT setting FROM pg_config WHERE name = 'BINDIR'")
                assert Path(used).parents[1] == programs_of_debian.parents[1]
            embedded.stop()
    finally:
        embedded.stop()


@pytest.mark.parametrize(
    ("system", "advice"),
    [
        ("darwin", "brew install postgresql@18 pgrouting"),
        ("linux", "sudo apt-get install postgresql-pgrouting"),
    ],
)
def test_with_no_postgresql_the_error_says_how_to_install_one(system, advice, tmp_path, monkeypatch):
    (tmp_path / "apt-get").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PATHRANK_NO_DOWNLOAD", "1")
    monkeypatch.delenv("PATHRANK_POSTGRES_BIN", raising=False)
    monkeypatch.setattr(programs, "SYSTEM_FOLDERS", ())
    monkeypatch.setattr(programs.sys, "platform", system)
    with pytest.raises(PathRankError, match=advice):
        programs.programs_folder()
