"""Decide what a table's columns mean, and whether a row is a fix, a trip or a matched path."""

from dataclasses import dataclass
from enum import StrEnum
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pathrank.ingest.formats import geometries, values
from pathrank.ingest.formats.database import DATABASE_FORM
from pathrank.ingest.formats.dates import TimeFormat
from pathrank.ingest.formats.tables import (
    Cells,
    Table,
    Vocabulary,
    empty_columns,
    find_columns,
    known_roles,
    plain_name,
)
from pathrank.ingest.formats.times import Clock, Times, column_clock, says_utc, time_cells
from pathrank.ingest.formats.tracks import TRACK_FORMS
from pathrank.ingest.options import TripOptions, flag_of
from pathrank.ingest.trips.bad_rows import BadRows
from pathrank.ingest.trips.nested_names import with_nested_names


def _names(text: str) -> list[str]:
    return text.split()


USUAL_NAMES = {
    "trip": _names(
        "trip_id trip trip_no trip_number trajectory_id traj_id tid track_id track_fid journey_id ride_id "
        "order_id path_id dated_vehicle_journey_ref"
    ),
    "driver": _names(
        "driver_id driver vehicle_id vehicle veh_id taxi_id taxi cab_id cab car_id truck_id device_id device "
        "unit_id asset_id user_id uid imei vin plate vehicle_ref"
    ),
    "time": _names(
        "timestamp datetime time gps_time fix_time device_time recorded_at recorded_at_time tracked_at gps_datetime "
        "gps_timestamp position_time event_time timestamp_utc datetime_utc "
        "time_utc utc_time utc local_time unix_time epoch timestamp_ms ts t depart_at departure_time "
        "departure start_time started_at start pickup_datetime"
    ),
    "date": _names("date day date_utc utc_date local_date start_date"),
    "end": _names("arrive_at arrival_time arrival end_time ended_at finished_at dropoff_datetime"),
    "times": _names("coord_times times timestamps"),
    "lon": _names(
        "lon longitude lng long gps_lon gps_longitude lon_deg longitude_deg longitude_e7 lng_e7 position_long x"
    ),
    "lat": _names("lat latitude gps_lat gps_latitude lat_deg latitude_deg latitude_e7 lat_e7 position_lat y"),
    "lon_side": _names(
        "ew we e_w_indicator east_west lon_dir lon_hem lon_hemisphere lon_ref longitude_ref gps_longitude_ref"
    ),
    "lat_side": _names(
        "ns n_s_indicator north_south lat_dir lat_hem lat_hemisphere lat_ref latitude_ref gps_latitude_ref"
    ),
    "geometry": _names(
        "geometry geom the_geom wkb_geometry polyline wkt geog fixes coordinates location position lat_lon lat_lng"
    ),
    "path": _names("edge_ids road_ids link_ids edges cpath"),
    "order": _names("seq sequence point_order point_no shape_pt_sequence"),
    "valid": _names("valid is_valid gps_valid fix_valid position_valid"),
    "track": ["track"],
    "is_plan": ["is_plan"],
    "id": ["id"],
    "name": ["name"],
}
OPTION_FOR = {"flag": "trip_flag"} | {
    role: f"{role}_column" for role in ("trip", "driver", "time", "lon", "lat", "geometry", "path", "valid")
}
# The published format of the ECML/PKDD 2015 taxi challenge, which states its interval.
TAXI_CHALLENGE_COLUMNS, TAXI_CHALLENGE_INTERVAL_S = {"tripid", "taxiid", "timestamp", "polyline"}, 15.0


class Shape(StrEnum):
    FIX = "a fix"
    TRIP = "a trip"
    PATH = "a matched path"


ROLES_OF = {
    Shape.FIX: _names(
        "trip driver vehicle time date lon lat lon_side lat_side geometry flag valid order track is_plan"
    ),
    Shape.TRIP: _names("trip driver vehicle time date end times geometry flag"),
    Shape.PATH: _names("trip driver vehicle time date end path flag"),
}


def vocabulary_for(options: TripOptions) -> Vocabulary:
    """The usual names, except where an option gives one. Options choose first."""
    chosen = {role: name for role, key in OPTION_FOR.items() if (name := getattr(options, key)) is not None}
    usual = {role: names for role, names in USUAL_NAMES.items() if role not in chosen}
    return {role: [name] for role, name in chosen.items() if name} | usual


@dataclass
class Reading:
    """A table, and what we take it to mean."""

    table: Table
    shape: Shape
    columns: dict[str, int]
    options: TripOptions
    zone: ZoneInfo
    file_driver: str | None = None  # the vehicle that the file is called after

    def __post_init__(self) -> None:
        self.clock = self.new_clock("time")
        self.interval_s = self.options.fix_interval_s
        if self.interval_s is None and set(map(plain_name, self.table.header)) >= TAXI_CHALLENGE_COLUMNS:
            self.interval_s = TAXI_CHALLENGE_INTERVAL_S
        self.notes: set[str] = set()
        self.bad_rows = BadRows(is_table=self.table.form == DATABASE_FORM)

    @property
    def is_dated(self) -> bool:
        return self.options.time_format != TimeFormat.ELAPSED

    def new_clock(self, role: str) -> Clock:
        is_utc = says_utc(self.table, self.columns, role)
        zone = ZoneInfo("UTC") if is_utc and not self.options.time_zone else self.zone
        return column_clock(self.table, self.columns, role, zone, self.options.time_format)

    def times(self, batch: dict[str, Cells], count: int) -> Times:
        if "time" not in batch:
            return Times(np.full(count, np.nan), np.zeros(count), np.full(count, np.nan))
        return self.clock.read(time_cells(batch, "time"))

    def drivers(self, batch: dict[str, Cells], count: int) -> pa.Array:
        otherwise = pa.scalar(values.plain_id(self.options.driver or "") or self.file_driver, pa.string())
        drivers = values.ids(batch["driver"]) if "driver" in batch else pa.nulls(count, pa.string())
        if "vehicle" in batch and drivers.null_count:
            vehicles = values.ids(batch["vehicle"])
            # Van 7 is not driver 7.
            labelled = pc.binary_join_element_wise(batch["vehicle"].name, vehicles, " ")
            drivers = pc.coalesce(drivers, pc.if_else(values.matches(vehicles, r"\d+"), labelled, vehicles))
        return pc.coalesce(drivers, otherwise)

    def __str__(self) -> str:
        parts = [f"{role} = {self.table.header[position]}" for role, position in self.columns.items()]
        if self.file_driver:
            parts.append("driver = the file's name")
        if self.clock.spellings:
            parts.append(f"times are {', '.join(sorted(self.clock.spellings))}")
        elif "time" not in self.columns:
            parts.append("no column of times")
        return "; ".join([f"{self.table.form}, each row {self.shape}", *parts, *sorted(self.notes)])


def choose_reading(table: Table, options: TripOptions, zone: ZoneInfo) -> Reading:
    vocabulary = vocabulary_for(options)
    columns = find_columns(table, vocabulary)
    if not (table.geometries or columns.keys() & {"lon", "geometry", "path"}):
        unchosen = [role for role, option in OPTION_FOR.items() if getattr(options, option) is None]
        columns = find_columns(table, with_nested_names(table.header, vocabulary, unchosen))
    for role, option in OPTION_FOR.items():
        if (name := getattr(options, option)) and role not in columns:
            raise table.lacks(f"{flag_of(option)} {name}", "")
    if "time" not in columns and "date" in columns and options.time_column is None:
        columns["time"] = columns.pop("date")
    by_name = table.header[columns["geometry"]] if "geometry" in columns else None
    if table.geometries and not options.geometry_column and by_name not in table.geometries:
        columns["geometry"] = table.header.index(table.geometries[0])
    _drop_empty_rivals(table, columns, options)
    if "driver" in columns and options.driver_column is None and options.driver is None:
        others = ["" if at in columns.values() else name for at, name in enumerate(table.header)]
        if found := known_roles(others, {"vehicle": USUAL_NAMES["driver"]}):  # for rows with no driver
            columns["vehicle"] = found["vehicle"][0]
    sample = next(table.batches(columns), {}) if columns else {}
    shape = _shape(table, columns, sample, options)
    if shape == Shape.FIX:
        _identify_fixes(table, columns, sample, options)
    elif options.trip_column is None and (named := columns.get("id", columns.get("name"))) is not None:
        columns.setdefault("trip", named)
    return Reading(
        table, shape, {role: columns[role] for role in ROLES_OF[shape] if role in columns}, options, zone
    )


def _drop_empty_rivals(table: Table, columns: dict[str, int], options: TripOptions) -> None:
    """A row's places may be in any of three kinds of column, and an export may have all three."""
    rivals = [role for role in ("path", "geometry", "lon") if role in columns]
    if len(rivals) > 1:
        empty = empty_columns(table, [columns[role] for role in rivals[:-1]])
        for role in rivals:
            if columns[role] in empty and not getattr(options, OPTION_FOR[role]):
                del columns[role]


def _shape(table: Table, columns: dict[str, int], sample: dict[str, Cells], options: TripOptions) -> Shape:
    has_degrees = "lon" in columns and "lat" in columns
    if "path" in columns and not (options.geometry_column or options.lon_column):
        return Shape.PATH
    # Beside longitude and latitude, a column called "location" may hold an address.
    geometry_is_sure = options.geometry_column or table.geometries
    if "geometry" in columns and not options.lon_column and (geometry_is_sure or not has_degrees):
        columns.pop("lon", None), columns.pop("lat", None)
        return Shape.FIX if sample and geometries.holds_points(sample["geometry"]) else Shape.TRIP
    if not has_degrees:
        raise table.lacks(
            "longitude and latitude, a geometry, or edge_ids",
            "Name them with --lon-column and --lat-column, --geometry-column or --path-column. "
            "If the file has no header, give --header, such as driver_id,time,lon,lat.",
        )
    columns.pop("geometry", None)
    return Shape.FIX


def _identify_fixes(
    table: Table, columns: dict[str, int], sample: dict[str, Cells], options: TripOptions
) -> None:
    """Find what ties fixes together. A column `id` that repeats is a vehicle's, or with no times a trip's."""
    if table.form in TRACK_FORMS:
        columns["trip"] = columns["name"]
        return
    columns.pop("track", None), columns.pop("is_plan", None)  # elsewhere, a track is a heading
    for role in "lon_side", "lat_side":
        if "lon" not in columns or not _mostly(sample, role, "[nsew]|north|south|east|west"):
            columns.pop(role, None)
    if not options.valid_column and not _mostly(
        sample, "valid", "|".join(values.TRUE + values.FALSE + ["a", "v"])
    ):
        columns.pop("valid", None)
    if "trip" not in columns and "driver" not in columns and "id" in sample:
        role = "driver" if "time" in columns else "trip"
        ids = sample["id"].values
        if len(ids.unique()) <= len(ids) / 2 and getattr(options, OPTION_FOR[role]) is None:
            columns[role] = columns["id"]
    if "time" not in columns and "trip" not in columns:
        raise table.lacks("times or trip ids", "Name one with --time-column or --trip-column.")
    if "time" in columns and not ("trip" in columns and _mostly(sample, "order", r"\d+")):
        columns.pop("order", None)


def _mostly(sample: dict[str, Cells], role: str, pattern: str) -> bool:
    words = values.words(sample[role]).drop_null() if role in sample else []
    return len(words) > 0 and bool(values.matches(words, pattern).mean() > 0.5)
