"""Overture's segments, as GeoJSON and as GeoParquet."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from pathrank.errors import InputError
from pathrank.ingest.roads.load import read_road_map
from pathrank.network.graph import ROAD_CLASSES
from pathrank.network.vehicle import CAR, Ban, Vehicle
from tests.ingest.roads.drawn import EAST, MIDDLE, ROUND, ROUND_M, STRAIGHT_M, WEST, driven_m, line
from tests.networks import write_geojson

TRUCK = Vehicle(height_m=4, weight_t=18)
BEFORE, SOUTH = (-100, 0), (400, -200)


def segment(name, points, connectors, **more):
    connectors = [{"connector_id": key, "at": float(at)} for key, at in connectors.items()]
    return line(
        points, **{"id": name, "subtype": "road", "class": "primary", "connectors": connectors} | more
    )


def town(straight=None, approach=None):
    return [
        segment("straight", [WEST, MIDDLE, EAST], {"w": 0, "m": 0.5, "e": 1}, **straight or {}),
        segment("round", ROUND, {"w": 0, "e": 1}),
        segment("approach", [BEFORE, WEST], {"b": 0, "w": 1}, **approach or {}),
        segment("side", [SOUTH, MIDDLE], {"s": 0, "m": 1}),
        segment("under", [(0, -200), WEST], {"u": 0, "other level": 1}),
        segment("rail", [WEST, (400, 10), EAST], {"w": 0, "e": 1}, subtype="rail", **{"class": "unknown"}),
    ]


@pytest.fixture(params=["geojson", "parquet"])
def write(request, tmp_path):
    def as_parquet(features):
        rows = [
            each["properties"] | {"geometry": shapely.geometry.shape(each["geometry"]).wkb}
            for each in features
        ]
        table = pa.Table.from_struct_array(pa.array(rows))
        geo = {"primary_column": "geometry", "columns": {"geometry": {"encoding": "WKB"}}}
        pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), tmp_path / "r.parquet")
        return tmp_path / "r.parquet"

    return (
        as_parquet
        if request.param == "parquet"
        else lambda features: write_geojson(tmp_path / "r.geojson", features)
    )


def rule(access_type, between=None, **when):
    return {"access_type": access_type, "when": when or None, "between": between}


def above(dimension, value, unit):
    return [{"dimension": dimension, "comparison": "greater_than", "value": value, "unit": unit}]


@pytest.mark.parametrize(
    ("rules", "open_to"),
    [
        ([rule("denied", heading="backward")], [CAR, TRUCK]),
        ([rule("denied", heading="forward"), rule("designated", mode=["hgv"])], []),
        ([rule("denied", [0.6, 0.7])], []),
        ([rule("denied", mode=["bicycle", "foot"])], [CAR, TRUCK]),
        ([rule("denied"), rule("allowed", mode=["car"])], [CAR]),
        ([rule("allowed", [0.1, 0.9], using=["at_destination"])], []),
        ([rule("denied", mode=["hgv"])], [CAR]),
        ([rule("denied", vehicle=above("height", size, "m")) for size in (3.5, 4.5)], [CAR]),
        ([rule("denied", mode=["hgv"]), rule("allowed")], [CAR, TRUCK]),
        ([rule("allowed", mode=["hgv"]), rule("denied")], []),
        ([rule("allowed", mode=["hgv"]), rule("denied", mode=["car"])], [TRUCK]),
        ([rule("denied", vehicle=above("weight", 7.5, "t")), rule("allowed", mode=["hgv"])], [CAR, TRUCK]),
        ([rule("denied", vehicle=above("height", 3.5, "m")), rule("allowed", mode=["hgv"])], [CAR]),
        ([rule("allowed", vehicle=[above("weight", 7.5, "t")[0] | {"comparison": "less_than"}])], [CAR]),
        ([rule("denied", vehicle=above("height", 12.5, "ft"))], [CAR]),
        ([rule("denied", vehicle=above("weight", 20_000, "kg"))], [CAR, TRUCK]),
    ],
)
def test_access(db, write, rules, open_to):
    file = write(town({"access_restrictions": rules}))
    lengths_m = [driven_m(db, file, vehicle=vehicle) for vehicle in (CAR, TRUCK)]
    assert lengths_m == [STRAIGHT_M if vehicle in open_to else ROUND_M for vehicle in (CAR, TRUCK)]


@pytest.mark.parametrize(
    "ban", [rule("denied", mode=["motor_vehicle"]), rule("denied", vehicle=above("weight", 5, "t"))]
)
def test_a_road_for_destination_only_is_open_to_those_who_end_there(db, write, ban):
    file = write(town({"access_restrictions": [ban, rule("allowed", using=["at_destination"])]}))
    assert [driven_m(db, file, BEFORE, end, vehicle=TRUCK) for end in (MIDDLE, EAST)] == [9500, 100 + ROUND_M]


def test_a_ban_by_size_names_the_measure(db, write):
    file = write(town({"access_restrictions": [rule("denied", vehicle=above("height", 3.5, "m"))]}))
    assert set(read_road_map(db, file, vehicle=TRUCK).graph.edges.ban) == {Ban.NONE, Ban.HEIGHT}


@pytest.mark.parametrize(("mode", "length_m"), [("motor_vehicle", STRAIGHT_M), ("foot", ROUND_M)])
def test_a_ferry_that_takes_cars_is_a_road(db, write, mode, length_m):
    ferry = {"subtype": "water", "class": None, "access_restrictions": [rule("allowed", mode=[mode])]}
    assert driven_m(db, write(town(ferry))) == length_m


def test_connectors_classes_names_and_speeds(db, write):
    limits = [{"max_speed": {"value": 20, "unit": "mph"}, "between": [0.0, 0.25]}]
    straight = {"subclass": "link", "names": {"primary": "High Road"}, "speed_limits": limits}
    file = write(town(straight | {"road_flags": [{"values": ["is_tunnel"], "between": [0.5, 1.0]}]}))
    assert (driven_m(db, file, SOUTH), driven_m(db, file, (0, -200))) == (600, None)
    roads = read_road_map(db, file).roads
    own = roads.road_ids == "straight"
    assert set(roads.names[own]) == {"High Road"}
    assert set(roads.rule("road_class")[own]) == {ROAD_CLASSES.index("primary_link")}
    assert roads.rule("forward_kmh")[own].round().tolist() == [29, 40, 40]
    assert roads.rule("is_grade_separated")[own].tolist() == [0, 0, 1]
    assert roads.left_out["not for cars"] == 1


@pytest.mark.parametrize(
    ("steps", "heading", "end", "length_m"),
    [
        ({"w": "straight"}, "forward", EAST, 100 + ROUND_M),
        ({"w": "straight"}, "backward", EAST, 100 + STRAIGHT_M),
        ({"w": "straight", "m": "side"}, "backward", EAST, 100 + STRAIGHT_M),
        ({"w": "straight", "m": "side"}, "backward", SOUTH, 100 + ROUND_M + 600),
    ],
)
def test_turn_bans(db, write, steps, heading, end, length_m):
    sequence = [{"connector_id": connector, "segment_id": name} for connector, name in steps.items()]
    ban = {"sequence": sequence, "final_heading": heading, "when": {"heading": "forward"}}
    assert driven_m(db, write(town(approach={"prohibited_transitions": [ban]})), BEFORE, end) == length_m


def test_a_rule_that_is_not_overtures_is_named(db, write):
    with pytest.raises(InputError, match="feature 1 does not follow"):
        driven_m(db, write(town({"access_restrictions": [{"kind": "no"}]})))
