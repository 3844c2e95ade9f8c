import os
import stat
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from pathrank.db import database_url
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
