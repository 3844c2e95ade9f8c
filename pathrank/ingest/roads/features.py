"""From a table of lines with attributes, whatever it was stored in, to RoadLines."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from pathrank.arrays import Bools, Floats, Ints, starts_of
from pathrank.errors import InputError
from pathrank.ingest.formats import geometries
from pathrank.ingest.formats.tables import NO_ID, Cells, Table
from pathrank.ingest.formats.values import matches
from pathrank.ingest.roads import joining
from pathrank.ingest.roads.columns import (
    OTHER_THEMES,
    TAG_OF_FLAG,
    choose_columns,
    columns_to_read,
    is_from_osm,
    rules_of_rows,
    signs_of_rows,
    texts,
)
from pathrank.ingest.roads.edges import WGS84
from pathrank.ingest.roads.lines import BoundingBox, Objects, RoadLines, check_size, place_keys, runs
from pathrank.ingest.roads.rules import RuleBook
from pathrank.network.vehicle import Vehicle

BATCH_FEATURES = 50_000
MAX_JUNCTION_WIDTH_M = 250
LEAST_GROUND_SHARE = 1 / 3  # of the lines, for a column to be their layer and not their rank
LINE_TYPES = (shapely.GeometryType.LINESTRING, shapely.GeometryType.MULTILINESTRING)


@dataclass
class VectorFeatures:
    source: str
    kind: str
    crs: str | None
    is_osm: bool
    rows: Objects  # the number of each in its source
    wkb: Objects
    columns: dict[str, str]  # the column that plays each role
    values: dict[str, Objects]  # by role
    extra: dict[str, Objects]  # by name, those that a format's own reader asked for
    notes: list[str] = field(default_factory=list)


def read_features(
    table: Table, chosen: Mapping[str, str], extra: Iterable[str] = (), bbox: BoundingBox | None = None
) -> VectorFeatures:
    """`chosen` names the column for a role, and `extra` others that are wanted. `bbox` picks lines."""
    chosen = {role: name for role, name in chosen.items() if role != "geometry"}
    names = [name for name in table.header if name not in table.geometries]
    extra = [name for name in extra if name in names]
    geometry = next(iter(table.geometries), "")
    wanted = [*columns_to_read(table.source, names, chosen), *extra, table.key, geometry]
    rows, cells = read_columns(table, [name for name in dict.fromkeys(wanted) if name], geometry, bbox)
    empty = {name for name, values in cells.items() if name != geometry and all(map(_is_blank, values))}
    columns = choose_columns(table.source, names, empty, chosen)
    if table.key and "id" not in chosen:
        columns.setdefault("id", table.key)
    return VectorFeatures(
        source=table.source,
        kind=table.form,
        crs=table.crs,
        is_osm=is_from_osm(names),
        rows=rows,
        wkb=cells.get(geometry, np.full(len(rows), None)),
        columns=columns,
        values={role: cells[name] for role, name in columns.items()},
        extra={name: cells[name] for name in extra},
    )


def read_columns(
    table: Table, names: list[str], geometry: str, bbox: BoundingBox | None = None
) -> tuple[Objects, dict[str, Objects]]:
    """The rows' numbers, and the columns whole; that of the geometry as WKB. Leaves out lines outside `bbox`."""
    box = bbox and shapely.box(*geometries.bounds_in(table.source, table.crs, bbox))
    rows, parts = [np.zeros(0, np.int64)], {name: list[Objects]() for name in names}
    for batch in table.batches({name: table.header.index(name) for name in names}):
        columns = {name: _objects(cells, name == geometry) for name, cells in batch.items()}
        lines = batch[names[0]].lines
        kept = np.ones(len(lines), bool)
        if box and geometry in columns:
            shapes = shapely.from_wkb(columns[geometry], on_invalid="ignore")
            kept = shapely.intersects(shapes, box) | shapely.is_missing(shapes)
        rows.append(lines[kept])
        for name, values in columns.items():
            parts[name].append(values[kept])
        check_size(table.source, 2 * sum(map(len, rows)))
    return np.concatenate(rows), {
        name: np.concatenate(each or [np.zeros(0, object)]) for name, each in parts.items()
    }


def _objects(cells: Cells, is_geometry: bool) -> Objects:
    if pa.types.is_signed_integer(cells.values.type) and not cells.values.null_count:
        return cells.values.to_numpy().astype(np.int64)
    if cells.values.type == pa.string() and matches(cells.values.drop_null(), r"(-?\d+[.,]0)?").all():
        cells = replace(cells, values=pc.utf8_slice_codeunits(cells.values, 0, -2))  # as pandas writes 7
    values = geometries.as_wkb(cells) if is_geometry else cells.values.to_pylist()
    return np.fromiter((None if value == "" else value for value in values), object, len(values))


def _is_blank(value: object) -> bool:
    return value is None or value != value or (isinstance(value, str) and value.strip() in NO_ID)


def lines_of_features(features: VectorFeatures, vehicle: Vehicle) -> RoadLines:
    count, values = len(features.wkb), features.values
    book = RuleBook(vehicle)
    rule_numbers = rules_of_rows(
        features.source, features.columns, values, features.rows, book, is_osm=features.is_osm
    )
    is_for_cars = rule_numbers > 0
    feature, point_starts, lon_lat, z = line_points(features, np.flatnonzero(is_for_cars))
    road_ids = _road_ids(features)[feature]
    names = np.array(texts(values["name"]) if "name" in values else [""] * count, object)[feature]
    names[names == ""] = None

    junctions = _junction_ids(features, feature)
    if junctions is None:
        point_starts, lon_lat, nodes = _joined_by_place(features, feature, point_starts, lon_lat, z)
    else:
        _point_at_targets(lon_lat, point_starts, junctions)
        nodes = np.zeros(len(lon_lat), np.int64)
        nodes[_end_points(point_starts)] = junctions
        _check_junctions(features, junctions, lon_lat[_end_points(point_starts)])

    columns = [
        role if role == name else f"{role}={name}"
        for role, name in features.columns.items()
        if role not in OTHER_THEMES
    ]
    joined_at = "shared vertices" if junctions is None else "source and target"
    return RoadLines(
        road_ids=road_ids,
        names=names,
        signs=signs_of_rows(values, count)[feature],
        book=book,
        rule_numbers=rule_numbers[feature],
        point_starts=point_starts,
        lon_lat=lon_lat,
        nodes=nodes,
        reading=f"{features.kind} in {geometries.parse_crs(features.source, features.crs).name}, joined at "
        f"{joined_at} (columns: {', '.join(columns) or 'none recognised'})",
        is_noded=junctions is not None,
        may_list_both_directions=True,
        states_directions=not values.keys().isdisjoint(("oneway", "cost", "other_tags")),
        left_out=_left_out(features, is_for_cars, feature),
        notes=features.notes,
    )


def _joined_by_place(
    features: VectorFeatures, feature: Ints, point_starts: Ints, lon_lat: Floats, z: Floats
) -> tuple[Ints, Floats, Ints]:
    """OSM's lines share a vertex just where they meet. Those of other makers may only touch, or pass over."""
    if not len(feature):
        return point_starts, lon_lat, np.zeros(0, np.int64)
    counts, level = np.diff(point_starts), np.zeros_like(z)
    layer: Floats = np.zeros(len(features.wkb))
    if "from_level" in features.values:
        ends = np.column_stack(
            [_numbers(features.values[role])[feature] for role in ("from_level", "to_level")]
        )
        level = np.where(ends[:, 0] == ends[:, 1], ends[:, 0], np.nan).repeat(counts)
        level[_end_points(point_starts)] = ends
    elif not features.is_osm:
        level, layer = joining.levels_of_heights(z), _layers(features)
    vertices = joining.Vertices(point_starts, lon_lat, level, layer[feature].repeat(counts))
    nodes, apart_count = joining.shared_nodes(vertices)
    if apart_count:
        features.notes.append(f"Kept apart, as they lie on different levels: {apart_count:,} shared vertices")
    if not features.is_osm:
        point_starts, lon_lat, nodes, joined_count = joining.join_loose_ends(vertices, nodes)
        if joined_count:
            features.notes.append(f"Joined to a line that they touch: {joined_count:,} loose ends")
    return point_starts, lon_lat, nodes


def _layers(features: VectorFeatures) -> Floats:
    if "layer" in features.values:
        layer = _numbers(features.values["layer"])
        if layer.any() and np.mean(layer == 0) >= LEAST_GROUND_SHARE:
            return layer
    layer = np.zeros(len(features.wkb))
    for role, step in ("bridge", 1), ("tunnel", -1):
        cells = texts(features.values[role]) if role in features.values else []
        layer[
            [
                row
                for row, cell in enumerate(cells)
                if TAG_OF_FLAG.get(cell.lower(), cell.lower()) not in ("", "no")
            ]
        ] = step
    return layer


def _numbers(values: Objects) -> Floats:
    """0, the ground, for what is no number."""
    cells = texts(values)
    number = {cell: float(cell) for cell in set(cells) if re.fullmatch(r"-?\d+(\.\d+)?", cell)}
    return np.array([number.get(cell, 0) for cell in cells], np.float64)


def _left_out(features: VectorFeatures, is_for_cars: Bools, kept: Ints) -> Counter[str]:
    left_out = Counter({"not for cars": int((~is_for_cars).sum())})
    if len(lost := np.setdiff1d(np.flatnonzero(is_for_cars), kept)):
        left_out[f"with no valid line as geometry (the first is feature {features.rows[lost[0]]})"] = len(
            lost
        )
    return left_out


def line_points(features: VectorFeatures, rows: Ints) -> tuple[Ints, Ints, Floats, Floats]:
    """Each unbroken line's feature, and its points in degrees and heights. In batches, as GEOS objects are large."""
    feature, counts, xy = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], [np.zeros((0, 3))]
    for start in range(0, len(rows), BATCH_FEATURES):
        batch = rows[start : start + BATCH_FEATURES]
        with np.errstate(invalid="ignore"):  # coordinates that are not numbers get their own message
            shapes = shapely.from_wkb(features.wkb[batch], on_invalid="ignore")
        is_line = np.isin(shapely.get_type_id(shapes), LINE_TYPES) & ~shapely.is_empty(shapes)
        batch, shapes = batch[is_line], shapes[is_line]
        owner = np.arange(len(shapes))
        is_split = shapely.get_num_geometries(shapes) > 1
        if is_split.any():
            if "source" in features.values:
                shapes[is_split] = shapely.line_merge(shapes[is_split], directed=True)
            shapes, owner = shapely.get_parts(shapes, return_index=True)
        point_counts = shapely.get_num_coordinates(shapes)
        feature.append(batch[owner][point_counts > 0])
        counts.append(point_counts[point_counts > 0])
        xy.append(shapely.get_coordinates(shapes, include_z=True))
        check_size(features.source, sum(map(len, xy)))
    xyz = np.concatenate(xy)
    return (
        np.concatenate(feature),
        starts_of(np.concatenate(counts)),
        _to_degrees(features, xyz[:, :2]),
        xyz[:, 2],
    )


def _to_degrees(features: VectorFeatures, xy: Floats) -> Floats:
    crs = geometries.parse_crs(features.source, features.crs)
    lon_lat = np.column_stack(geometries.to_degrees(features.source, features.crs)(*xy.T)) if len(xy) else xy
    is_on_earth = (np.abs(lon_lat) <= (180, 90)).all(axis=1)
    if not is_on_earth.all():
        x, y = xy[is_on_earth.argmin()]
        raise InputError.at(
            features.source,
            f"the point {x:.10g}, {y:.10g} is not on the earth in {crs.name}. Longitude comes first; "
            "if the coordinates are projected, name their system, as in --crs EPSG:32629.",
        )
    return lon_lat


def _road_ids(features: VectorFeatures) -> Objects:
    if "id" not in features.values:
        return np.array(texts(features.rows), object)
    road_ids = np.array(texts(features.values["id"]), object)
    # A line newly drawn in a GIS often has no id yet; "#" keeps it apart from the user's own.
    unnamed = np.flatnonzero(road_ids == "")
    road_ids[unnamed] = [f"#{row}" for row in features.rows[unnamed]]
    return road_ids


def _end_points(point_starts: Ints) -> Ints:
    return np.column_stack([point_starts[:-1], point_starts[1:] - 1])


def _junction_ids(features: VectorFeatures, feature: Ints) -> Ints | None:
    """Each line's source and target, or None where the table has no topology."""
    if "source" not in features.values:
        return None
    ends = np.column_stack([features.values[role][feature] for role in ("source", "target")])
    if ends.dtype.kind not in "iu":
        ends = np.array(texts(ends.ravel()), object).reshape(-1, 2)
        is_missing = (ends == "").any(axis=1)
        if is_missing.all():
            return None
        if is_missing.any():
            raise _topology_error(
                features, f"feature {features.rows[feature[is_missing.argmax()]]} lacks one of them"
            )
    if not ends.size or (ends == ends[0, 0]).all():  # placeholders, such as zeros
        return None
    if (np.diff(feature) == 0).any():
        raise _topology_error(
            features, f"feature {features.rows[feature[np.diff(feature).argmin()]]} is a broken line"
        )
    try:
        numbers = ends.astype(np.int64)
        if ends.dtype.kind in "iu" or texts(numbers.ravel()) == ends.ravel().tolist():
            return numbers
    except (ValueError, OverflowError):
        pass
    return np.unique(ends.ravel(), return_inverse=True)[1].reshape(-1, 2) + 1


def _point_at_targets(lon_lat: Floats, point_starts: Ints, junctions: Ints) -> None:
    """Reverse, in place, the lines that were drawn from their target, as their neighbours show."""
    junction = np.unique(junctions.ravel(), return_inverse=True)[1].reshape(-1, 2, 1)
    place = np.unique(place_keys(lon_lat[_end_points(point_starts).ravel()]), return_inverse=True)[1]
    pairs = junction * len(place) + place.reshape(-1, 1, 2)
    _, pair, pair_counts = np.unique(pairs.ravel(), return_inverse=True, return_counts=True)
    votes = pair_counts[pair].reshape(-1, 2, 2)  # line, source or target, first or last point
    lines = np.flatnonzero(votes[:, 0, 1] + votes[:, 1, 0] > votes[:, 0, 0] + votes[:, 1, 1])
    counts = np.diff(point_starts)[lines]
    lon_lat[runs(point_starts[lines], counts)] = lon_lat[runs(point_starts[lines + 1] - 1, counts, -1)]


def _check_junctions(features: VectorFeatures, junctions: Ints, end_lon_lat: Floats) -> None:
    order = np.argsort(junctions.ravel(), kind="stable")
    junction, lon_lat = junctions.ravel()[order], end_lon_lat.reshape(-1, 2)[order]
    rows = np.flatnonzero((np.diff(junction) == 0) & np.diff(lon_lat, axis=0).any(axis=1))
    gap_m = np.atleast_1d(WGS84.inv(*lon_lat[rows].T.tolist(), *lon_lat[rows + 1].T.tolist())[2])
    if (gap_m > MAX_JUNCTION_WIDTH_M).any():
        problem = f"junction {junction[rows[gap_m.argmax()]]} is in two places, {gap_m.max():,.0f} m apart"
        raise _topology_error(features, problem)


def _topology_error(features: VectorFeatures, problem: str) -> InputError:
    return InputError.at(
        features.source,
        f"the columns {features.columns['source']} and {features.columns['target']} should name each line's "
        f"junctions, but {problem}. Mend that, or join lines at shared vertices with --column source=",
    )
