"""A database that a release wrote upgrades whole, with all that its users built on it."""

import hashlib
import lzma
import re
import shutil
import subprocess
import uuid
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from alembic import command

from pathrank import Query, rank_queries
from pathrank.db import code, connect, database_url, revising, scalar
from pathrank.db.connection import open_connection
from pathrank.db.migrate import alembic_config, upgrade
from pathrank.db.programs import programs_folder
from pathrank.db.statements import RESOURCES
from pathrank.errors import PathRankError
from pathrank.evaluate import evaluate
from pathrank.history.plan import make_plan
from pathrank.ingest.trips import ingest_trips
from pathrank.rankers.models import KINDS, get_model
from pathrank.rankers.registry import load_ranker
from pathrank.score.stored import Scorer
from pathrank.upkeep.forget import forget
from pathrank.upkeep.stale import stale_ids
from pathrank.upkeep.status import list_loads
from pathrank.upkeep.versions import activate, rollback
from tests.db.test_schema import dump_schema
from tests.manual.examples import examples, shell

RELEASED = Path(__file__).parent / "released"
ENDS = "ST_Point(-5.006, 45.496, 4326), ST_Point(-4.994, 45.504, 4326)"


@pytest.fixture(scope="module", params=["0.1.0", "0.2.0"])
def release(request):
    return request.param


@pytest.fixture(scope="module")
def released_template(new_database, release):
    name, packed = new_database("template0"), (RELEASED / f"town-{release}.sql.xz").read_bytes()
    dump = b"CREATE EXTENSION pgrouting CASCADE;" + lzma.decompress(packed)
    restore = [programs_folder() / "psql", "--quiet", "--set=ON_ERROR_STOP=1", database_url(name)]
    subprocess.run(restore, input=dump, check=True, stdout=subprocess.DEVNULL)
    return name


@pytest.fixture
def url(server, new_database, released_template, monkeypatch):
    name = new_database(released_template)
    monkeypatch.setenv("PATHRANK_DATABASE", name)
    yield database_url(name)
    server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def old(url):
    with open_connection(url) as conn:
        yield conn


@pytest.fixture
def role(server):
    name = f"role_{uuid.uuid4().hex}"
    server.execute(f"CREATE ROLE {name}")
    return name


@pytest.fixture
def wider_rank_routes(monkeypatch):
    """A release in which rank_routes() gains a column."""
    changed = [
        one._replace(
            text=one.text.replace("\n)\nLANGUAGE", ", extra integer\n)\nLANGUAGE").replace(
                "\n    FROM _routes", ", 7\n    FROM _routes"
            )
        )
        if one.name == "rank_routes"
        else one
        for one in code.definitions()
    ]
    monkeypatch.setattr(code, "definitions", lambda: changed)


@pytest.mark.parametrize(
    ("revision", "digest"),
    [
        ("0001", "1aa99f5ca7336cc19dab62e34e0f45d4a98625ecc98d0f8fbeab12e2032e24be"),
        ("0002", "d6be308effe555d20bc0c9496060c62f0ce12aa00b74612f81b839efed67f45e"),
    ],
)
def test_a_released_revision_is_as_released(revision, digest):
    versions = RESOURCES / "db" / "migrations" / "versions"
    files = sorted([*versions.glob(f"{revision}_*.*"), *versions.glob(f"{revision}_*/*.sql")])
    assert hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest() == digest


def test_other_commands_say_what_to_run(url):
    with pytest.raises(PathRankError, match="Run `pathrank db upgrade`"):
        connect(url)


def test_every_row_is_kept_and_the_schema_is_todays(old, url, new_database):
    tables = old.execute(
        """SELECT table_name, string_agg(quote_ident(column_name), ', ') FROM information_schema.columns
           JOIN pg_tables ON (schemaname, tablename) = (table_schema, table_name)
           WHERE table_schema = 'pathrank' AND table_name <> 'alembic_version'
             AND column_name NOT IN ('weights', 'figures', 'time_profile', 'settings', 'strategy')
             AND (table_name, column_name) <> ('matched_path', 'geom')
           GROUP BY 1"""
    ).fetchall()

    def rows():
        return {
            table: scalar(
                old,
                f"SELECT array_agg(md5(ROW({columns})::text) ORDER BY md5(ROW({columns})::text)) FROM {table}",
            )
            for table, columns in tables
        }

    figures = "SELECT array_agg(figures ORDER BY id) FROM model WHERE held_out_id IS NULL"
    before = rows(), scalar(old, figures)
    assert len(before[0]["trip"]) >= 100
    upgrade(url)
    assert (rows(), scalar(old, figures)) == before
    upgraded, fresh = (  # restoring a dump regroups a check's brackets
        [re.sub("[()]", "", line) if "CHECK" in line else line for line in dump_schema(name)]
        for name in (old.info.dbname, new_database())
    )
    assert upgraded == fresh


def test_every_kind_of_model_ranks_as_well_as_before(old, url):
    top1 = "SELECT name, (figures #> '{evaluation,all,top1,value}')::float8 FROM model ORDER BY id"
    before = dict(old.execute(top1))
    upgrade(url)
    assert set(scalar(old, "SELECT array_agg(kind) FROM model")) == set(KINDS)
    assert stale_ids(old) == []
    asked = scalar(old, "SELECT array_agg(id) FROM route_query WHERE trip_id IS NULL")
    firsts = (
        "SELECT model_id, query_id, edge_ids::text FROM ranked_path WHERE rank = 1 AND query_id = ANY (%s)"
    )
    stored = set(old.execute(firsts, [asked]))
    old.execute("DELETE FROM ranked_path; DELETE FROM candidate_search")
    evaluation = evaluate(old, workers=1)
    for name in evaluation.trials:
        Scorer(old, get_model(old, name)).rank(old, asked, workers=1)
    changes = [evaluation.estimate(name, "top1").value - before[name] for name in evaluation.trials]
    assert len(changes) == 10
    assert np.mean(changes) > -0.02
    assert len(stored & set(old.execute(firsts, [asked]))) >= 0.85 * len(stored) > 100


def test_a_model_keeps_the_noise_that_it_learned_on(old, url, release):
    strategies = "SELECT array_agg(strategy - 'noise' ORDER BY id) FROM candidate_set"
    before = scalar(old, strategies)
    upgrade(url)
    assert scalar(old, strategies) == before
    activate(old, get_model(old, "costs"))
    assert scalar(old, "SELECT noise FROM sql_ranker") == {"0.1.0": 0.7, "0.2.0": None}[release]
    (answer,) = rank_queries(old, [Query("asked", -5.006, 45.496, -4.994, 45.504)])
    in_sql = scalar(old, f"SELECT array_agg(score) FROM rank_routes({ENDS})")
    assert [route.score for route in answer.routes] == pytest.approx(in_sql, abs=1e-3)


def test_the_released_examples_run(old, tmp_path, monkeypatch):
    from pathrank.demo.town import write_town

    files = write_town(tmp_path, trips=100, size="small")
    for file, name in zip(files, ["roads.osm.pbf", "trips.csv"], strict=True):
        shutil.move(file, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    shell("pathrank db upgrade", tmp_path)
    old.execute("RESET search_path")
    for language, text in examples(RELEASED / "manual.md", "Examples"):
        if language == "sh":
            shell(text, tmp_path)
        elif language == "sql":
            assert old.execute(text).rowcount > 0, text
        else:
            exec(text, {})


def test_the_released_grants_still_suffice(old, url, role):
    for _, text in examples(RELEASED / "manual.md", "Grants"):
        old.execute(text.replace("CREATE ROLE route_reader;", "").replace("route_reader", role))
    upgrade(url)
    old.execute(
        "SET session_replication_role = replica; UPDATE route_query SET driver_id = NULL"
    )  # no trigger fires
    old.execute(f"SET ROLE {role}; INSERT INTO asked_query (origin, destination) VALUES ({ENDS})")
    assert scalar(old, "SELECT count(*) FROM asked_ranking") > 12
    assert scalar(old, f"SELECT count(*) FROM rank_routes({ENDS})") > 1


def test_users_views_and_grants_outlast_a_function_that_gains_columns(old, url, role, wider_rank_routes):
    old.execute(
        f"""CREATE VIEW public.commute WITH (security_barrier) AS SELECT * FROM rank_routes({ENDS});
            CREATE VIEW public.best_commute AS SELECT length_m FROM public.commute WHERE rank = 1;
            CREATE FUNCTION public.route_count() RETURNS bigint RETURN (SELECT count(*) FROM rank_routes({ENDS}));
            CREATE MATERIALIZED VIEW public.firsts AS SELECT * FROM best_route;
            GRANT SELECT ON public.commute TO {role};
            REVOKE EXECUTE ON FUNCTION rank_routes FROM PUBLIC;
            GRANT EXECUTE ON FUNCTION rank_routes TO {role} WITH GRANT OPTION"""
    )
    state = """SELECT reloptions, relacl::text, relnatts, proacl::text FROM pg_class, pg_proc
               WHERE relname = 'commute' AND proname = 'rank_routes'"""
    before = old.execute(state).fetchall()
    upgrade(url)
    assert old.execute(state).fetchall() == before
    assert scalar(old, f"SELECT extra FROM rank_routes({ENDS})") == 7
    assert scalar(old, "SELECT length_m FROM public.best_commute") > 1000
    assert scalar(old, "SELECT public.route_count()") > 1
    old.execute("REFRESH MATERIALIZED VIEW public.firsts")
    assert scalar(old, "SELECT count(*) FROM public.firsts") > 100


def test_what_cannot_be_kept_is_named_and_nothing_changes(old, url, wider_rank_routes):
    old.execute(f"CREATE MATERIALIZED VIEW public.commute AS SELECT * FROM rank_routes({ENDS})")
    revision = "SELECT version_num FROM alembic_version"
    before = dump_schema(old.info.dbname), scalar(old, revision)
    with pytest.raises(PathRankError, match=r"cannot be kept: materialized view public\.commute\."):
        upgrade(url)
    assert (dump_schema(old.info.dbname), scalar(old, revision)) == before


def test_matched_lines_outlast_their_column(old, url):
    old.execute(
        """UPDATE matched_path SET geom = ST_LineSubstring(geom, 0, 0.5), length_m = length_m / 2 WHERE trip_id = 1;
           CREATE TABLE public.before AS SELECT id, geom FROM matched_path"""
    )  # as after a U-turn in mid-road, the edges do not give that line
    upgrade(url)
    compared = """SELECT count(*), max(ST_FrechetDistance(before.geom, path.geom))
                  FROM public.before JOIN matched_path AS path USING (id)"""
    count, apart_deg = old.execute(compared).fetchone()
    assert count >= 100
    assert apart_deg < 1e-6
    assert 1 <= scalar(old, "SELECT count(own_line) FROM matched_piece") < count / 10


def test_what_users_built_on_matched_lines_is_kept(old, url, role):
    old.execute(
        f"""CREATE VIEW public.line WITH (security_barrier) AS SELECT * FROM matched_path;
            CREATE FUNCTION public.line_count() RETURNS bigint RETURN (SELECT count(geom) FROM matched_path);
            CREATE MATERIALIZED VIEW public.lengths AS SELECT length_m FROM matched_path;
            CREATE TABLE public.remark (path_id bigint REFERENCES matched_path);
            GRANT USAGE ON SCHEMA pathrank TO {role}; GRANT SELECT (id, geom) ON matched_path TO {role}"""
    )
    count = scalar(old, "SELECT count(*) FROM matched_path")
    upgrade(url)
    old.execute(
        "REFRESH MATERIALIZED VIEW public.lengths; INSERT INTO public.remark SELECT id FROM matched_path"
    )
    assert (
        scalar(old, "SELECT count(geom) FROM public.line")
        == scalar(old, "SELECT public.line_count()")
        == count
    )
    old.execute(f"SET ROLE {role}")
    assert scalar(old, "SELECT count(geom) FROM pathrank.matched_path") == count
    assert not scalar(old, "SELECT has_column_privilege('pathrank.matched_path', 'times_s', 'SELECT')")


def test_a_materialized_view_of_matched_lines_is_named(old, url):
    old.execute("CREATE MATERIALIZED VIEW public.line AS SELECT geom FROM matched_path")
    before = dump_schema(old.info.dbname)
    with pytest.raises(PathRankError, match=r"cannot be kept: materialized view (public\.)?line\. Drop it"):
        upgrade(url)
    assert dump_schema(old.info.dbname) == before


def test_a_superusers_upgrade_leaves_everything_to_the_owner(server, new_database, role):
    url = database_url(new_database("template0"))
    with open_connection(url) as admin:
        admin.execute("CREATE EXTENSION pgrouting SCHEMA public CASCADE")
        admin.execute(f"CREATE SCHEMA pathrank AUTHORIZATION {role}")
        command.upgrade(alembic_config(f"{url}&options=-crole%3D{role}"), "0001")
        upgrade(url)
        owners = """SELECT relowner::regrole::text FROM pg_class WHERE relnamespace = 'pathrank'::regnamespace
                    UNION SELECT proowner::regrole::text FROM pg_proc WHERE pronamespace = 'pathrank'::regnamespace"""
        assert admin.execute(owners).fetchall() == [(role,)]


@pytest.mark.parametrize("release", ["0.2.0"], indirect=True)
def test_old_loads_keep_their_options_and_can_be_undone(old, url, tmp_path):
    upgrade(url)
    assert re.search(r"2 .* 12  /srv/fleet/today.csv  --time-zone=UTC --gap-s=900$", list_loads(old))
    old.execute("UPDATE trip_source SET name = %s WHERE load_id = 2", [str(tmp_path / "yesterday.csv")])
    (tmp_path / "today.csv").write_text(
        "time,lon,lat\n2024-05-02 08:00,-5,45.5\n2024-05-02 08:01,-5.001,45.5\n"
    )
    assert "with --time-zone=UTC --gap-s=900" in str(ingest_trips(old, tmp_path))
    assert forget(old, load=2).trips == 12
    assert rollback(old).figures["test"]["trips"] > 10


@pytest.mark.parametrize("release", ["0.2.0"], indirect=True)
def test_an_updates_version_loses_its_ancestors_figures(old, url):
    upgrade(url)
    assert get_model(old).figures == {}
    assert get_model(old, "default-held-out").figures["test"]["trips"] > 10


def test_stored_times_gain_their_means_and_trip_counts(old, url, release):
    upgrade(url)
    stored = "SELECT time_profile, cardinality(trip_ids) FROM cost_set WHERE time_profile ? 'along_route'"
    rows = old.execute(stored).fetchall()
    assert rows or release == "0.1.0"  # which learned no ranges
    for profile, trip_count in rows:
        assert 0.95 < profile["along_route"]["mean_factor"] < profile["between_points"]["mean_factor"] < 1.3
        by_day = np.reshape(profile["hour_trips"], (7, 24))
        assert trip_count <= by_day[[0, 6]].sum() < 1.5 * trip_count


def test_a_stored_trip_from_the_future_teaches_no_more(old, url):
    old.execute("UPDATE trip SET depart_at = now() + interval '4 years' WHERE id = 1")
    upgrade(url)
    assert scalar(old, "SELECT reason FROM trip WHERE id = 1") == "dated in the future"
    assert 1 not in make_plan(old).history.trip_id


def test_no_downgrade_stops_half_way(old, url):
    upgrade(url)
    trip_count = scalar(old, "SELECT count(*) FROM trip")
    with pytest.raises(PathRankError, match="restore a backup"):
        command.downgrade(alembic_config(url), "0001")
    assert scalar(old, "SELECT count(*) FROM trip") == trip_count


def test_a_new_input_starts_at_zero(old, url, monkeypatch):
    upgrade(url)
    monkeypatch.setattr(revising, "connection", lambda: old)
    stored = "SELECT weights FROM model WHERE name = 'default' ORDER BY id"
    before = safetensors.numpy.load(scalar(old, stored))["read_move.0.weight"]
    revising.add_inputs("sequence", KINDS["sequence"].inputs_version + 1, {"read_move.0.weight": [3, 3]})
    after = safetensors.numpy.load(scalar(old, stored))["read_move.0.weight"]
    assert not after[:, 3:5].any()
    assert (np.delete(after, [3, 4], axis=1) == before).all()
    with pytest.raises(PathRankError, match="needs a newer PathRank"):
        load_ranker(old, get_model(old, "default"))
