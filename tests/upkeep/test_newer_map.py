"""A newer map keeps ids, trips and what was learned."""

import random

import pytest

from pathrank.db import connect, scalar
from pathrank.errors import PathRankError
from pathrank.pipeline import run
from pathrank.queries import Query
from pathrank.rankers.models import get_model
from pathrank.score.asked import rank_queries
from pathrank.score.fresh import as_question, rank_fresh
from pathrank.score.stored import Scorer
from pathrank.serve.service import Service
from pathrank.train.classical import train_baselines
from pathrank.upkeep.update import update
from tests.networks import grid, lon_lat, road, store_roads, write_geojson
from tests.trip_files import column, drive, write_csv

IN, OUT = road("in", [(-300, 0), (0, 0)]), road("out", [(600, 0), (900, 0)])
SHORT, SPUR = road("short", [(0, 0), (600, 0)]), road("spur", [(900, 0), (900, 200)])
LONG = [(0, 0), (0, 100), (300, 100), (600, 100), (600, 0)]
ROADS = [SPUR, IN, SHORT, road("long", LONG), OUT]
SPLIT = [road("a", LONG[:3]), road("b", LONG[2:])]
ASKED = Query("q", *lon_lat(-200, 0), *lon_lat(800, 0))


@pytest.fixture(scope="module")
def habit(new_database, tmp_path_factory):
    """All drivers take the long way. Half of their trips came as road ids, and half as fixes."""
    folder, name = tmp_path_factory.mktemp("habit"), new_database()
    (folder / "paths.csv").write_text(
        "trip_id,edge_ids\n" + "".join(f"p{n},in long out\n" for n in range(20))
    )
    places = [
        (-250, 0),
        (-100, 0),
        (0, 50),
        (100, 100),
        (300, 100),
        (500, 100),
        (600, 50),
        (700, 0),
        (850, 0),
    ]
    fixes = [
        "f{0},2024-03-{0:02} 08:{1:02}:00Z,{2},{3}\n".format(day, minute, *lon_lat(*place))
        for day in range(1, 21)
        for minute, place in enumerate(places)
    ]
    (folder / "fixes.csv").write_text("trip_id,time,lon,lat\n" + "".join(fixes))
    with connect(name) as conn:
        run(conn, write_geojson(folder / "roads.geojson", ROADS), folder.glob("*.csv"), workers=1)
        train_baselines(conn, workers=1)
        rank_queries(conn, [ASKED])
    return name


@pytest.fixture
def learned(new_database, habit):
    with connect(new_database(habit)) as conn:
        yield conn


def first_length_m(conn, by=None):
    return round(rank_queries(conn, [ASKED], by=by)[0].routes[0].length_m)


def test_edges_keep_their_ids_and_no_id_is_used_twice(conn):
    roads = grid(4, 4)
    store_roads(conn, roads)
    conn.execute(
        "CREATE TABLE public.mine (edge_id integer REFERENCES edge); INSERT INTO public.mine VALUES (1)"
    )
    lines = "SELECT ST_AsText(geom), id FROM edge"
    known = dict(conn.execute(lines))
    for removed in 7, 2, 7:
        others = roads[:removed] + roads[removed + 1 :]
        random.Random(removed).shuffle(others)
        before = dict(conn.execute(lines))
        store_roads(conn, others, replace=True)
        for line, number in conn.execute(lines):
            assert number == before[line] if line in before else number > max(known.values())
        known |= conn.execute(lines)
        assert rank_queries(conn, [Query("q", *lon_lat(10, 0), *lon_lat(190, 300))])[0].routes


def test_only_the_trips_that_touch_a_change_are_matched_again(learned):
    matches = "SELECT array_agg(id ORDER BY id) FROM matched_path"
    before, model, ranked = (
        scalar(learned, matches),
        get_model(learned),
        "SELECT count(*) FROM current_ranking",
    )
    rankings = scalar(learned, ranked)
    renamed = [road("in", LONG), road("long", [(-300, 0), (0, 0)]), SHORT, OUT]
    report = str(store_roads(learned, renamed, replace=True))
    assert "8 edges keep their ids (4 of them under a new road_id), 2 are gone and 0 are new" in report
    assert (scalar(learned, matches), get_model(learned).id, scalar(learned, ranked)) == (
        before,
        model.id,
        rankings,
    )
    assert scalar(learned, "SELECT road_ids FROM trip WHERE name = 'p1'") == ["long", "in", "out"]
    assert "No trip is new" in str(update(learned))


def test_what_was_learned_outlasts_a_split_and_a_merge(learned):
    time_s = "SELECT travel_time_s FROM asked_ranking WHERE rank = 1"
    before_s, service = scalar(learned, time_s), Service(learned)
    for roads, ids in (SPLIT, ["a", "b"]), ([road("c", LONG)], ["c"]):
        report = str(store_roads(learned, [OUT, *roads, SHORT, IN], replace=True))
        assert "40 trips were matched again; 40 are usable" in report
        assert scalar(learned, "SELECT road_ids FROM trip WHERE name = 'p1'") == ["in", *ids, "out"]
        assert scalar(learned, time_s) == pytest.approx(before_s, rel=0.02)
        for by in None, "default", "most-travelled":
            assert first_length_m(learned, by) == 1200
        assert first_length_m(learned, "fastest") == 1000
        with service.connection() as conn:
            scorer = service.scorer(conn)
            (route,) = rank_fresh(conn, scorer, as_question(ASKED), 1).routes(conn)
            assert round(route.length_m) == 1200
    service.close()
    assert "40 trips are new" in str(update(learned, workers=1))
    assert first_length_m(learned) == 1200


def test_no_route_uses_a_road_that_is_gone(learned):
    store_roads(learned, [IN, SHORT, OUT], replace=True, force=True)
    assert scalar(learned, "SELECT round(max(length_m)) FROM asked_ranking") == 1000
    for table in "ranked_path", "matched_path", "driven_route", "candidate_path":
        assert not scalar(
            learned, f"SELECT count(*) FROM {table} WHERE NOT edge_ids <@ ARRAY(SELECT id FROM edge)"
        )
    assert scalar(learned, "SELECT count(*) FROM trip") == 40


def test_a_query_that_meets_the_change_is_answered_on_the_new_map(learned, monkeypatch):
    rank = Scorer.rank

    def replace_then_rank(*arguments, **options):
        monkeypatch.undo()
        with connect(learned.info.dbname) as other:
            store_roads(other, [IN, SHORT, OUT], replace=True, force=True)
        rank(*arguments, **options)

    monkeypatch.setattr(Scorer, "rank", replace_then_rank)
    assert first_length_m(learned) == 1000


def renumbered(roads):
    """Each road gets the id of the next."""
    ids = [one["properties"]["id"] for one in roads]
    return [
        one | {"properties": one["properties"] | {"id": new}}
        for one, new in zip(roads, ids[1:] + ids[:1], strict=True)
    ]


@pytest.mark.parametrize("lacking", [IN, ROADS[3], OUT])
@pytest.mark.parametrize("changes", ["small whole", "small renumbered", "small small-renumbered renumbered"])
def test_the_whole_map_restores_what_a_smaller_one_cut(learned, lacking, changes):
    matches = """SELECT array_agg((name, status, round(length_m))::text ORDER BY name)
                 FROM trip JOIN matched_path ON trip_id = trip.id"""
    ids = "SELECT road_ids, coalesce(loaded_road_ids, road_ids) FROM trip WHERE name = 'p1'"
    before, small, loaded = (
        scalar(learned, matches),
        [one for one in ROADS if one is not lacking],
        ["in", "long", "out"],
    )
    maps = {
        "small": small,
        "small-renumbered": renumbered(small),
        "whole": ROADS,
        "renumbered": renumbered(ROADS),
    }
    for change in changes.split():
        store_roads(learned, maps[change], replace=True, force=True)
        if change == "small":
            assert scalar(learned, matches) != before
            assert learned.execute(ids).fetchone() == (loaded, loaded)
    assert scalar(learned, matches) == before
    assert learned.execute(ids).fetchone() == (
        loaded if change == "whole" else ["short", "out", "spur"],
        loaded,
    )
    assert scalar(learned, "SELECT count(earlier_line) FROM trip") == 0


def test_a_trip_that_was_loaded_on_a_smaller_map_becomes_whole(conn, tmp_path):
    store_roads(conn, [SHORT, OUT])
    write_csv(tmp_path / "fixes.csv", drive(0, 12, from_m=-250, step_m=100))
    write_csv(tmp_path / "paths.csv", [{"edge_ids": "in short out"}])
    run(conn, write_geojson(tmp_path / "small.geojson", [SHORT, OUT]), tmp_path / "*.csv")
    store_roads(conn, ROADS, replace=True)
    assert column(conn, "SELECT round(length_m) FROM matched_path ORDER BY 1") == [1100, 1200]


@pytest.mark.parametrize(
    ("roads", "message"),
    [
        ([IN, SHORT, OUT], "45% of the length of the stored roads"),
        ([SPUR, SHORT, ROADS[3], OUT], "2.% of the length that the trips drove"),
    ],
)
def test_a_map_that_loses_much_is_refused(learned, roads, message):
    version = scalar(learned, "SELECT version FROM network")
    with pytest.raises(PathRankError, match=f"{message}.*--force"):
        store_roads(learned, roads, replace=True)
    assert scalar(learned, "SELECT version FROM network") == version


@pytest.mark.parametrize("when", ["", "DEFERRABLE INITIALLY DEFERRED", "ON DELETE RESTRICT"])
def test_a_users_key_to_an_edge_that_goes_is_named(learned, when):
    learned.execute(f"CREATE TABLE public.signs (edge_id integer REFERENCES edge {when})")
    learned.execute("INSERT INTO public.signs SELECT id FROM edge")
    with pytest.raises(PathRankError, match=r"public\.signs has a foreign key"):
        store_roads(learned, ROADS[1:], replace=True)


def test_a_map_of_another_place_is_refused(learned):
    version = scalar(learned, "SELECT version FROM network")
    with pytest.raises(PathRankError, match="Only 0% of the stored trips"):
        store_roads(learned, [road("far", [(9000, 9000), (9500, 9000)])], replace=True)
    assert scalar(learned, "SELECT version FROM network") == version


@pytest.mark.parametrize("content", [None, "no,such\ncolumns,here\n"])
def test_a_fault_in_the_trips_leaves_the_old_map(learned, tmp_path, content):
    if content:
        (tmp_path / "trips.csv").write_text(content)
    with pytest.raises(PathRankError, match=r"trips\.csv"):
        run(
            learned,
            write_geojson(tmp_path / "new.geojson", [IN, SHORT, OUT]),
            tmp_path / "trips.csv",
            replace=True,
            force=True,
        )
    assert first_length_m(learned) == 1200
