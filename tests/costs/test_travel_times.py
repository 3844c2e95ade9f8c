"""The travel-time model, on simulated trips along the streets of a grid."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.linalg import aslinearoperator

from pathrank.arrays import ragged
from pathrank.costs import travel_times
from pathrank.costs.times.regression import Regression
from pathrank.costs.times.timings import Pieces, cut_into_sections
from pathrank.costs.travel_times import learn_travel_times, section_times
from pathrank.db import connect
from pathrank.network.graph import load_graph
from tests.networks import edge_id, grid, store_roads

SIZE, BLOCK_M, BLOCK_S = 6, 400, 50
MONDAY = 168 * 1200


class Streets:
    def __init__(self, conn):
        store_roads(conn, grid(SIZE, SIZE, BLOCK_M))
        self.graph, blocks = load_graph(conn), range(SIZE - 1)
        self.east, self.north = (
            {
                (x, y): edge_id(conn, (x * BLOCK_M, y * BLOCK_M), ((x + dx) * BLOCK_M, (y + dy) * BLOCK_M))
                for x in range(SIZE - dx)
                for y in range(SIZE - dy)
            }
            for dx, dy in ((1, 0), (0, 1))
        )
        self.rows = [[self.east[x, y] for x in blocks] for y in range(SIZE)]

    def random_path(self, random):
        (x, y), path = random.integers(3, size=2), []
        while len(path) < 6 and max(x, y) < SIZE - 1:
            goes_east = random.random() < 0.5
            path.append((self.east if goes_east else self.north)[x, y])
            x, y = x + goes_east, y + (not goes_east)
        return path

    def trips(self, count, seconds=lambda path, hour: BLOCK_S, *, days=14, hours=(0, 24), ends_only=False):
        """`seconds` gives the true time of each edge of a path, to which noise is added."""
        random = np.random.default_rng(0)
        hour = MONDAY + 24 * (np.arange(count) * days // count) + random.uniform(*hours, count)
        paths = [self.random_path(random) for _ in hour]
        times = [
            np.r_[0, np.cumsum(seconds(path, at - MONDAY) * random.lognormal(0, 0.2, len(path)))]
            for path, at in zip(paths, hour, strict=True)
        ]
        return pieces(paths, hour, [row[[0, -1]] for row in times] if ends_only else times)

    def learn(self, trips):
        return learn_travel_times(self.graph, trips)

    def expected_s(self, times, path, hour=12):
        asked = pieces([path], np.array([MONDAY + hour]), [[0, 1]])
        return section_times(times, cut_into_sections(self.graph, asked))[0]


def pieces(paths, hour, times):
    count = len(paths)
    key = np.arange(count) * 0.618034 % 1
    return Pieces(
        np.arange(count),
        np.arange(count),
        key,
        hour,
        np.zeros(count),
        np.ones(count),
        key < 1,
        ragged(paths),
        ragged(times, np.float32),
    )


@pytest.fixture(scope="module")
def streets(new_database):
    with connect(new_database()) as conn:
        return Streets(conn)


@pytest.mark.parametrize("ends_only", [False, True])
def test_a_slow_street_is_learned_from_any_timing(streets, ends_only):
    def seconds(path, hour):
        return np.where(np.isin(path, streets.rows[2]), 2, 1) * BLOCK_S

    times = streets.learn(streets.trips(600, seconds, ends_only=ends_only))
    assert streets.expected_s(times, streets.rows[2]) == pytest.approx(10 * BLOCK_S, rel=0.1)
    assert streets.expected_s(times, streets.rows[3]) == pytest.approx(5 * BLOCK_S, rel=0.1)


def test_a_turn_has_a_delay_of_its_own(streets):
    north = list(streets.north.values())

    def seconds(path, hour):
        return BLOCK_S + 30 * np.r_[np.diff(np.isin(path, north).astype(int)) > 0, False]

    times, east = streets.learn(streets.trips(800, seconds)), streets.east
    left_s = streets.expected_s(times, [east[0, 2], streets.north[1, 2], east[1, 3]])
    straight_s = streets.expected_s(times, [east[0, 2], east[1, 2], east[2, 2]])
    assert left_s - straight_s == pytest.approx(30, abs=8)


def test_time_follows_the_hours_without_jumps(streets):
    def seconds(path, hour):
        return BLOCK_S * (1 + 0.6 * np.exp(-(((hour % 24 - 8) / 1.5) ** 2)))

    times = streets.learn(streets.trips(1500, seconds))
    hours = np.arange(4, 12, 1 / 12)
    expected_s = np.array([streets.expected_s(times, streets.rows[2], hour) for hour in hours])
    assert expected_s == pytest.approx(5 * seconds(None, hours), rel=0.1)
    assert np.abs(np.diff(np.log(expected_s))).max() < 0.025


def test_hours_without_trips_borrow_from_the_nearest_and_are_less_sure(streets):
    def seconds(path, hour):
        return BLOCK_S * (1.5 if hour % 24 > 12 else 1)

    times = streets.learn(streets.trips(500, seconds, days=5, hours=(8, 16)))
    early_s, late_s = (streets.expected_s(times, streets.rows[2], hour) for hour in (7, 17))
    assert late_s > 1.2 * early_s
    variances = times.profile["hour_variances"]
    assert variances[10] < variances[17] < variances[24]


def test_hours_without_trips_follow_the_usual_week(streets):
    times = streets.learn(streets.trips(500, days=5, hours=(10, 14)))
    noon_s, peak_s, night_s, sunday_morning_s = (
        streets.expected_s(times, streets.rows[2], hour) for hour in (12, 17.5, 3, 6 * 24 + 8)
    )
    assert noon_s == pytest.approx(5 * BLOCK_S, rel=0.03)
    assert peak_s > 1.04 * noon_s
    assert 0.7 * noon_s < night_s < sunday_morning_s < 0.9 * noon_s


def test_a_town_without_peaks_is_given_none(streets):
    times = streets.learn(streets.trips(1500, days=5))
    expected_s = [streets.expected_s(times, streets.rows[2], hour) for hour in range(168)]
    assert expected_s == pytest.approx([5 * BLOCK_S] * 168, rel=0.06)


def test_a_short_trip_does_not_wait_at_its_last_junction(streets):
    """Trips of all lengths wait 15 s at each junction, and take 40 s to pull away and to pull up."""
    random = np.random.default_rng(0)
    paths = [streets.random_path(random)[: 1 + trip % 6] for trip in range(3000)]
    seconds = [(25 + (BLOCK_S + 15) * len(path)) * random.lognormal(0, 0.1) for path in paths]
    times = streets.learn(pieces(paths, np.full(3000, MONDAY + 12.0), [[0, one] for one in seconds]))
    for path in paths[:6]:
        assert streets.expected_s(times, path) == pytest.approx(25 + (BLOCK_S + 15) * len(path), rel=0.03)


def test_the_fit_does_not_overshoot_a_delay_that_must_grow_many_times():
    """Sections have 20 s of known driving, and a wait of 30 s that is thought to be 4 s."""
    regression = Regression(
        parts=csr_array(np.ones((200, 2))),
        base_s=np.array([20.0, 4.0]),
        by_part=csr_array([[0.0], [1.0]]),
        by_section=aslinearoperator(csr_array((200, 1))),
        by_section_squares=np.zeros(1),
        taken_s=np.full(200, 50.0),
        piece=np.arange(200),
    )
    assert regression.expected_s(regression.fit(np.ones(200), rounds=2)) == pytest.approx(50, rel=0.05)


@pytest.mark.parametrize("ends_only", [False, True])
@pytest.mark.parametrize("stretch", [0.1, 3, 60])
def test_a_few_wrong_clocks_change_nothing(streets, ends_only, stretch):
    trips = streets.trips(200, ends_only=ends_only)
    sound = streets.learn(trips)
    trips.times_s.values[trips.times_s.starts[-11] :] *= stretch
    assert streets.learn(trips).edge_s[0] == pytest.approx(sound.edge_s[0], rel=0.07)


def test_a_loading_stop_is_no_travel_time(streets):
    random = np.random.default_rng(1)
    times = streets.learn(
        streets.trips(400, lambda path, hour: BLOCK_S + 400 * (random.random(len(path)) < 0.15))
    )
    assert streets.expected_s(times, streets.rows[2]) == pytest.approx(5 * BLOCK_S, rel=0.08)


def test_a_road_whose_speed_halves_is_learned_within_weeks(streets):
    slow = streets.east[2, 2]

    def seconds(path, hour):
        return BLOCK_S * np.where((np.array(path) == slow) & (hour > 24 * 200), 2, 1)

    times = streets.learn(streets.trips(228 * 15, seconds, days=228))
    assert times.edge_s[0, slow] == pytest.approx(2 * BLOCK_S, rel=0.15)
    others = [edge for edge in streets.east.values() if edge != slow]
    assert times.edge_s[0, others] == pytest.approx(BLOCK_S, rel=0.15)


@pytest.mark.parametrize("days_since", [10, 100])
def test_a_small_fleet_learns_a_slowed_street_within_days_and_keeps_it(streets, days_since):
    def seconds(path, hour):
        return BLOCK_S * np.where(np.isin(path, streets.rows[2]) & (hour > 24 * 150), 2, 1)

    days = 150 + days_since
    times = streets.learn(streets.trips(5 * days, seconds, days=days))
    assert streets.expected_s(times, streets.rows[2]) == pytest.approx(10 * BLOCK_S, rel=0.12)
    assert streets.expected_s(times, streets.rows[3]) == pytest.approx(5 * BLOCK_S, rel=0.08)


def test_one_days_jam_is_no_change_however_many_trips_met_it(streets):
    def seconds(path, hour):
        return BLOCK_S * np.where(np.isin(path, streets.rows[2]) & (hour > 24 * 29), 2, 1)

    times = streets.learn(streets.trips(30 * 200, seconds, days=30))
    assert streets.expected_s(times, streets.rows[2]) == pytest.approx(5 * BLOCK_S, rel=0.06)


def test_a_large_fleets_last_day_does_not_set_the_pace(streets, monkeypatch):
    monkeypatch.setattr(travel_times, "HELD_OUT_TRIPS", 40)  # fewer than those of a day
    times = streets.learn(
        streets.trips(14 * 300, lambda path, hour: BLOCK_S * (0.85 if hour > 24 * 13 else 1))
    )
    assert streets.expected_s(times, streets.rows[2]) == pytest.approx(5 * BLOCK_S, rel=0.05)


def test_a_slowed_road_that_every_trip_drives_is_learned_too(streets):
    line, day, random = streets.rows[2], np.arange(600) // 3, np.random.default_rng(0)
    seconds = BLOCK_S * random.lognormal(0, 0.2, (600, 5))
    seconds[day >= 172, 2] *= 2
    times = streets.learn(
        pieces([line] * 600, MONDAY + 24.0 * day + 12, np.pad(seconds.cumsum(axis=1), [(0, 0), (1, 0)]))
    )
    assert streets.expected_s(times, line) == pytest.approx(6 * BLOCK_S, rel=0.04)


@pytest.mark.parametrize(
    ("vehicle_count", "factor", "is_learned"), [(4, 1.8, True), (1, 1.8, False), (4, 0.33, False)]
)
def test_a_change_takes_several_vehicles_and_a_pace_that_can_be(streets, vehicle_count, factor, is_learned):
    """In the last five days, only these vehicles drive the street."""
    line, day, random = streets.rows[2], np.arange(1000) // 5, np.random.default_rng(0)
    paths = [streets.rows[2 + trip % 2] for trip in range(1000)]
    is_changed = (day >= 195) & (np.arange(1000) % 2 == 0)
    seconds = BLOCK_S * random.lognormal(0, 0.2, (1000, 5)) * np.where(is_changed, factor, 1)[:, None]
    trips = pieces(paths, MONDAY + 24.0 * day + 12, np.pad(seconds.cumsum(axis=1), [(0, 0), (1, 0)]))
    trips = trips._replace(
        vehicle=np.where(is_changed, np.arange(1000) // 2 % vehicle_count, np.arange(1000) % 7)
    )
    assert streets.expected_s(streets.learn(trips), line) == pytest.approx(
        5 * BLOCK_S * factor**is_learned, rel=0.15
    )


def test_eight_in_ten_new_trips_fall_in_the_range(streets):
    times, fresh = (
        streets.learn(streets.trips(500)),
        cut_into_sections(streets.graph, streets.trips(1500, days=3)),
    )
    taken_s, expected_s = (np.bincount(fresh.piece, s) for s in (fresh.taken_s, section_times(times, fresh)))
    along = times.profile["along_route"]
    scaled = np.log(taken_s / expected_s) / np.sqrt(along["variance"] + along["variance_s"] / expected_s)
    assert np.mean((along["low"] < scaled) & (scaled < along["high"])) == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("stretch", [1, 0.1, 4, 60])
def test_means_add_up_to_the_time_taken_despite_wrong_clocks(streets, stretch):
    """One trip in five is held up, so medians add up to too little."""
    random = np.random.default_rng(1)
    trips = streets.trips(1000, lambda path, hour: BLOCK_S * (1.5 if random.random() < 0.2 else 1))
    sound = cut_into_sections(streets.graph, trips)
    trips.times_s.values[trips.times_s.starts[-41] :] *= stretch
    times = streets.learn(trips)
    median_share = section_times(times, sound).sum() / sound.taken_s.sum()
    assert median_share < 0.96
    assert median_share * times.profile["along_route"]["mean_factor"] == pytest.approx(1, abs=0.02)


def test_an_hour_rests_on_that_hour_of_days_of_its_kind(streets):
    times = streets.learn(streets.trips(50, days=3, hours=(8, 8.5)))
    by_day = np.reshape(times.profile["hour_trips"], (7, 24))
    assert by_day[:, 8].tolist() == [50] * 5 + [0] * 2
    assert not np.delete(by_day, 8, axis=1).any()


@pytest.mark.parametrize("count", [0, 1, 3])
def test_very_few_trips_give_times_but_no_range(streets, count):
    times = streets.learn(streets.trips(count) if count else pieces([], np.zeros(0), []))
    usual_s = BLOCK_S if count else streets.graph.travel_time_s[1]
    assert times.edge_s[0, 1:] == pytest.approx(usual_s, rel=0.3)
    assert "along_route" not in (times.profile or {})
