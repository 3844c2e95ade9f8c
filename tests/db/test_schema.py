import os
import subprocess
import sys

import pytest
from alembic import command

from pathrank.db import connect, database_url, query, scalar
from pathrank.db.code import install
from pathrank.db.connection import open_connection
from pathrank.db.migrate import alembic_config
from pathrank.db.programs import programs_folder
from pathrank.db.statements import RESOURCES
from pathrank.db.tables.definition import tables
from pathrank.errors import PathRankError
from tests.networks import grid, lon_lat, store_roads


def dump_schema(name):
    arguments = ["--schema-only", "--schema=pathrank", "--exclude-table=pathrank.alembic_version"]
    dump = subprocess.check_output([programs_folder() / "pg_dump", *arguments, database_url(name)], text=True)
    return [line for line in dump.splitlines() if not line.startswith("\\")]  # those hold a random key


def test_migrations_build_what_the_models_and_sql_define(database, new_database):
    fresh = new_database()
    with open_connection(database_url(fresh)) as conn:
        conn.execute("DROP SCHEMA pathrank CASCADE; CREATE SCHEMA pathrank")
        conn.execute(tables())
        with conn.transaction():
            install(conn)
    migrated = dump_schema(database)
    assert any("pgr_dijkstra" in line for line in migrated)
    assert migrated == dump_schema(fresh)


def test_downgrade_removes_ours_and_leaves_the_users(conn, database):
    conn.execute("CREATE TABLE public.depot AS SELECT 1 AS id")
    store_roads(conn, grid(2, 2))
    config = alembic_config(database_url(database))
    command.downgrade(config, "base")
    ours = "'pathrank'::regnamespace"
    assert scalar(
        conn, f"SELECT array_agg(relname) FROM pg_class WHERE relnamespace = {ours} AND relkind <> 'i'"
    ) == ["alembic_version"]
    assert scalar(conn, f"SELECT count(*) FROM pg_proc WHERE pronamespace = {ours}") == 0
    assert scalar(conn, "SELECT id FROM public.depot") == 1
    command.upgrade(config, "head")
    assert scalar(conn, "SELECT count(*) FROM edge") == 0


def test_alembic_reads_the_same_settings_and_finds_no_drift(database):
    result = subprocess.run(
        [sys.executable, "-m", "alembic", "check"],
        cwd=RESOURCES,
        env=os.environ,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_extensions_may_live_in_any_schema(new_database):
    name = new_database("template0")
    with open_connection(database_url(name)) as plain:
        plain.execute('CREATE SCHEMA "Geo Tools"; CREATE EXTENSION pgrouting SCHEMA "Geo Tools" CASCADE')
    with connect(name) as conn:
        store_roads(conn, grid(3, 3))
        conn.execute("RESET search_path")
        ends = ["POINT({} {})".format(*lon_lat(*point)) for point in ((10, 0), (190, 200))]
        for function in "diverse_paths", "rank_routes":
            assert scalar(conn, f"SELECT count(*) FROM pathrank.{function}(%s, %s)", ends) > 0
        assert scalar(conn, "SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace") == 0


def test_missing_privileges_are_explained(server, new_database):
    server.execute("CREATE ROLE visitor")
    name = new_database("template0")
    as_visitor = database_url(name) + "&options=-crole%3Dvisitor"
    with pytest.raises(PathRankError, match="CREATE EXTENSION pgrouting CASCADE"):
        connect(as_visitor)
    with open_connection(database_url(name)) as admin:
        admin.execute("RESET search_path; CREATE EXTENSION pgrouting CASCADE")
        with pytest.raises(PathRankError, match="CREATE SCHEMA pathrank AUTHORIZATION"):
            connect(as_visitor)
        admin.execute("CREATE SCHEMA pathrank AUTHORIZATION visitor")
    with connect(as_visitor) as conn:
        assert scalar(conn, query("schema.extension_versions"), ["pgrouting"])
        store_roads(conn, grid(2, 2))


def test_an_unknown_revision_is_refused(conn, database):
    conn.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(PathRankError, match="newer PathRank"):
        connect(database)
