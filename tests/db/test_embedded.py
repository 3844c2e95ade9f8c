import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from pathrank.db import database_url, embedded
from pathrank.errors import PathRankError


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
