"""A flood of trips teaches only its share, and a version that learned from an undone load goes."""

import csv
from datetime import datetime, timedelta

import numpy as np
import pytest

from pathrank.db import connect, scalar
from pathrank.errors import PathRankError
from pathrank.rankers.models import get_model
from pathrank.rankers.registry import load_ranker
from pathrank.upkeep.forget import forget
from pathrank.upkeep.stale import stale_ids
from pathrank.upkeep.status import describe, list_models
from pathrank.upkeep.update import update
from pathrank.upkeep.versions import activate, rollback
from tests.trip_files import column
from tests.upkeep import test_update

days = test_update.days
TIMES = "SELECT travel_time_s FROM active_edge_cost WHERE slot = 1 ORDER BY edge_id"


@pytest.fixture(scope="module")
def flood(town_files, tmp_path_factory):
    """One van drives one route 500 times in a day, at three times its pace."""
    with town_files[1].open() as file:
        header, *fixes = csv.reader(file)
    fixes, rows = [fix for fix in fixes if fix[0] == "trip-0001"], [header]
    for number in range(500):
        for _, _, time, *place in fixes:
            elapsed = (datetime.fromisoformat(time) - datetime.fromisoformat(fixes[0][2])) / 3
            moment = datetime(2024, 4, 30) + timedelta(seconds=170 * number) + elapsed
            rows.append([f"wild-{number}", "wild", moment.isoformat(), *place])
    file = tmp_path_factory.mktemp("flood") / "flood.csv"
    file.write_text("".join(",".join(row) + "\n" for row in rows))
    return file


@pytest.fixture(scope="module")
def flooded_town(new_database, town, flood, days):
    """After the flood and then a good day."""
    name = new_database(town)
    with connect(name) as conn:
        conn.execute(f"CREATE TABLE public.before AS {TIMES}")
        for file in flood, days[0]:
            assert "dropped" not in str(update(conn, file, workers=1))
    return name


@pytest.fixture
def flooded(new_database, flooded_town):
    with connect(new_database(flooded_town)) as conn:
        yield conn


def test_a_wild_van_moves_no_times_and_few_precedents(flooded):
    assert scalar(flooded, "SELECT count(*) FROM trip WHERE driver_id = 'wild' AND status = 'usable'") == 500
    ratios = np.array(column(flooded, TIMES)) / column(flooded, "SELECT * FROM public.before")
    assert ratios.min() > 0.75
    assert np.median(ratios) == pytest.approx(1, abs=0.04)
    precedents = load_ranker(flooded, get_model(flooded)).features.precedents.index.history.trip_id
    assert np.isin(precedents, column(flooded, "SELECT id FROM trip WHERE driver_id = 'wild'")).sum() == 1
    assert "499 usable trips are not learned from" in describe(flooded)
    assert "Next:" not in describe(flooded)


def test_a_rollback_passes_over_what_learned_from_an_undone_load(flooded, flood):
    latest = get_model(flooded)
    poisoned = get_model(flooded, latest.replaced_id)
    forget(flooded, source=flood)
    assert list_models(flooded).count("knows forgotten trips") == 4
    with pytest.raises(PathRankError, match="cannot be chosen"):
        activate(flooded, poisoned)
    assert rollback(flooded).id == poisoned.replaced_id
    assert update(flooded, workers=1).active.id == poisoned.replaced_id
    assert stale_ids(flooded) == []


@pytest.mark.parametrize(
    "undone_loads", [[2], [3, 2]]
)  # the second leaves just the trips of the first training
def test_a_pin_does_not_keep_a_version_that_knows_forgotten_trips(flooded, undone_loads):
    poisoned = rollback(flooded)
    for load in undone_loads:
        forget(flooded, load=load)
    active = update(flooded, workers=1).active
    assert not active.is_pinned
    assert active.name in ("costs", "default")
    assert poisoned.id not in column(flooded, "SELECT id FROM model")
    seen = "SELECT unnest(trip_ids) FROM model UNION SELECT unnest(trip_ids) FROM cost_set"
    assert set(column(flooded, seen)) <= set(column(flooded, "SELECT id FROM trip"))
    assert scalar(flooded, "SELECT count(DISTINCT trip_id) FROM current_ranking") >= 290
