"""From a table of lines with attributes, whatever it was stored in, to RoadLines."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyproj
import shapely

from pathrank.arrays import Bools, Floats, Ints, starts_of
from pathrank.errors import InputError
from pathrank.ingest.roads.columns import OTHER_THEMES, rules_of_rows, texts
from pathrank.ingest.roads.edges import WGS84
from pathrank.ingest.roads.lines import BoundingBox, Objects, RoadLines, check_size, place_keys, runs

BATCH_FEATURES = 50_000
MAX_JUNCTION_WIDTH_M = 250
LINE_TYPES = (shapely.GeometryType.LINESTRING, shapely.GeometryType.MULTILINESTRING)


@dataclass
class VectorFeatures:
    source: str
    kind: str
    crs: str | None
    wkb: Objects
    columns: dict[str, str]  # the column that plays each role
    values: dict[str, Objects]  # by role


def parse_crs(source: str, crs: str | None) -> pyproj.CRS:
    try:
        return pyproj.CRS(crs or "EPSG:4326")
    except pyproj.exceptions.CRSError as error:
        raise InputError.at(source, f"unknown coordinate system: {error}") from error


def bounds_in(source: str, crs: str | None, bbox: BoundingBox) -> tuple[float, float, float, float]:
    """A box in the data's own coordinates that covers `bbox`."""
    return pyproj.Transformer.from_crs(4326, parse_crs(source, crs), always_xy=True).transform_bounds(*bbox)


def lines_of_features(features: VectorFeatures) -> RoadLines:
    count, values = len(features.wkb), features.values
    rules = rules_of_rows(features.source, features.columns, values, count)
    is_for_cars = rules[:, -2:].sum(axis=1) > 0
    feature, point_starts, xy = _parts(features, np.flatnonzero(is_for_cars))
    lon_lat = _to_degrees(features, xy)
    road_ids = _road_ids(features)[feature]
    names = np.array(texts(values["name"]) if "name" in values else [""] * count, object)[feature]
    names[names == ""] = None

    junctions = _junction_ids(features, feature)
    if junctions is None:
        nodes = np.unique(place_keys(lon_lat), return_inverse=True)[1] + 1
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
    joining = "shared vertices" if junctions is None else "source and target"
    return RoadLines(
        road_ids=road_ids,
        names=names,
        rules=rules[feature],
        point_starts=point_starts,
        lon_lat=lon_lat,
        nodes=nodes,
        reading=f"{features.kind} in {parse_crs(features.source, features.crs).name}, joined at {joining} "
        f"(columns: {', '.join(columns) or 'none recognised'})",
        is_noded=junctions is not None,
        may_list_both_directions=True,
        states_directions=not values.keys().isdisjoint(("oneway", "cost", "other_tags")),
        left_out=_left_out(is_for_cars, feature),
    )


def _left_out(is_for_cars: Bools, kept: Ints) -> Counter[str]:
    left_out = Counter({"not for cars": int((~is_for_cars).sum())})
    if len(lost := np.setdiff1d(np.flatnonzero(is_for_cars), kept)):
        left_out[f"with no valid line as geometry (the first is feature {lost[0] + 1})"] = len(lost)
    return left_out


def _parts(features: VectorFeatures, rows: Ints) -> tuple[Ints, Ints, Floats]:
    """Each unbroken line's feature, and its points. In batches, as GEOS objects are large."""
    feature, counts, xy = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], [np.zeros((0, 2))]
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
        xy.append(shapely.get_coordinates(shapes))
        check_size(features.source, sum(map(len, xy)))
    return np.concatenate(feature), starts_of(np.concatenate(counts)), np.concatenate(xy)


def _to_degrees(features: VectorFeatures, xy: Floats) -> Floats:
    crs = parse_crs(features.source, features.crs)
    try:
        transformer = pyproj.Transformer.from_crs(crs, 4326, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError.at(features.source, f"{crs.name} has no place on the earth. Give --crs.") from error
    lon_lat = np.column_stack(transformer.transform(*xy.T)) if len(xy) else xy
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
        return np.array(texts(np.arange(len(features.wkb)) + 1), object)
    road_ids = np.array(texts(features.values["id"]), object)
    # A line newly drawn in a GIS often has no id yet; "#" keeps it apart from the user's own.
    unnamed = np.flatnonzero(road_ids == "")
    road_ids[unnamed] = [f"#{row + 1}" for row in unnamed]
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
            raise _topology_error(features, f"feature {feature[is_missing.argmax()] + 1} lacks one of them")
    if not ends.size or (ends == ends[0, 0]).all():  # placeholders, such as zeros
        return None
    if (np.diff(feature) == 0).any():
        raise _topology_error(features, f"feature {feature[np.diff(feature).argmin()] + 1} is a broken line")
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
