"""Which trips are more than their vehicle's, route's or day's share."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pathrank.history.shares import Trips, surplus

# Rows of day, driver and route: ten days on which five drivers make six trips each.
USUAL = [
    (day, driver, 100 * driver + trip) for day in range(1, 11) for driver in range(1, 6) for trip in range(6)
]


def kept(flood, history=USUAL):
    """How many of the flood's trips are learned from. None of the others is lost to it."""
    is_learned = np.arange(len(history) + len(flood)) < len(history)
    is_surplus = surplus(Trips(is_learned, *np.array(history + flood).T))
    assert not is_surplus[is_learned].any()
    return int((~is_surplus[~is_learned]).sum())


@pytest.mark.parametrize(
    ("flood", "expected"),
    [
        ([(11, 9, 1)] * 10, 10),
        ([(11, 9, 1)] * 20, 5),
        ([(11, 9, 1)] * 500, 1),
        ([(11, 0, 1)] * 500, 1),  # with no driver
        ([(11, driver, 1) for driver in range(10, 510)], 1),  # under a new id each time
        ([(11, 9, route) for route in range(500)], 6),
        ([(day, 9, 1) for day in range(11, 16) for _ in range(500)], 5),
        ([(11, 0, route) for route in range(500)], 30),
        ([(0, 9, 1)] * 500, 1),  # with no times
    ],
)
def test_a_flood_counts_as_a_few_trips(flood, expected):
    assert kept(flood) == expected


@pytest.mark.parametrize(
    "trips",
    [
        [
            (day, driver, 1) for day in (11, 12, 13) for driver in (7, 8, 9) for _ in range(40)
        ],  # a new shuttle line
        [(day, driver, driver) for day in (11, 12, 13) for driver in range(500)],  # the fleet grows
        [(0, 0, 1)] * 500,  # paths with no times or drivers
    ],
)
def test_what_several_vehicles_show_on_several_days_counts_in_full(trips):
    assert kept(trips) == len(trips)


@pytest.mark.parametrize("odd_days", [0, 3])
def test_a_history_of_one_day_counts_in_full(odd_days):
    day = [(20, driver, 40 * driver + trip) for driver in range(1, 50) for trip in range(40)]
    assert kept(day, [(odd + 1, 1, 1) for odd in range(odd_days)]) == len(day)


def test_the_other_trips_of_a_floods_day_count():
    is_surplus = surplus(Trips(np.zeros(800, bool), *np.array([(10, 9, 1)] * 500 + USUAL).T))
    assert not is_surplus[500:].any()


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 3), min_size=1, max_size=300))
def test_every_route_keeps_a_trip_on_each_of_its_days(rows):
    is_surplus = surplus(Trips(np.zeros(len(rows), bool), *np.array(rows).T))
    assert {(day, route) for day, _, route in np.array(rows)[~is_surplus]} == {
        (day, route) for day, _, route in rows
    }
