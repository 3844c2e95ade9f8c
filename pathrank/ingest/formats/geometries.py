"""Points and lines in a table's cells: WKT, WKB, GeoJSON, lists of coordinates and encoded polylines."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polyline
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pydantic_core import from_json

from pathrank.arrays import Floats
from pathrank.errors import InputError
from pathrank.ingest.formats import values
from pathrank.ingest.formats.tables import Cells
from pathrank.limits import MOST_FIXES_IN_TRIP

if TYPE_CHECKING:
    import pyproj

WKT = re.compile(r"(?:srid=\d+;)?\s*((?:multi)?(?:point|linestring)\b.*)", re.IGNORECASE | re.DOTALL)
WKB_HEX = re.compile(r"(?:\\x)?(0[01](?:[0-9a-f]{2}){8,})", re.IGNORECASE)
ENCODED_POLYLINE = re.compile(r"(?:(?:[_-~]{0,6}[?-^]){2})++")  # pairs of numbers; the package checks nothing
PLAIN_WKT_POINT = r"^POINT ?\((?P<x>-?\d+\.?\d*) (?P<y>-?\d+\.?\d*)\)$"
POINT, LINE, MULTIPLE = 1, 2, (4, 5)  # kinds in WKB
EWKB_Z, EWKB_M, EWKB_SRID = 0x8000_0000, 0x4000_0000, 0x2000_0000
MOST_WKB_POINT_BYTES = 41
NOT_A_LINE = "which is not a point or a line (WKT, WKB, GeoJSON, [[lon, lat], ...] or an encoded polyline)"
LAT_LON = re.compile(r"([+-]?\d+\.\d+)\s*[,; ]\s*([+-]?\d+\.\d+)")
Box = tuple[float, float, float, float]  # west, south, east, north


def parse_crs(source: str, crs: str | None) -> "pyproj.CRS":
    import pyproj  # slow to load, and seldom needed

    try:
        return pyproj.CRS(crs or "EPSG:4326")
    except pyproj.exceptions.CRSError as error:
        problem = (
            f"unknown coordinate system: {str(crs)[:60]!r} is not a coordinate system, such as EPSG:32629."
        )
        raise InputError.at(source, problem) from error


def bounds_in(source: str, crs: str | None, bbox: Box) -> Box:
    """A box in the data's own coordinates that covers `bbox`."""
    return _transformer(source, None, crs).transform_bounds(*bbox)


def _transformer(source: str, from_crs: str | None, to_crs: str | None) -> "pyproj.Transformer":
    import pyproj

    try:
        return pyproj.Transformer.from_crs(
            parse_crs(source, from_crs), parse_crs(source, to_crs), always_xy=True
        )
    except pyproj.exceptions.ProjError as error:
        name = parse_crs(source, from_crs or to_crs).name
        raise InputError.at(source, f"{name} has no place on the earth. Give --crs.") from error


@lru_cache(maxsize=1)
def to_degrees(source: str, crs: str | None) -> Callable[[Floats, Floats], tuple[Floats, Floats]]:
    """A function from x and y to longitude and latitude."""
    if not crs:
        return lambda x, y: (x, y)
    transformer = _transformer(source, crs, None)

    def transform(x: Floats, y: Floats) -> tuple[Floats, Floats]:
        # pyproj would take an array of one for a number.
        lon, lat = transformer.transform(*((x, y) if len(x) > 1 else (x.tolist(), y.tolist())))
        return np.array(lon), np.array(lat)

    return transform


def holds_points(cells: Cells) -> bool:
    """Whether the geometries are points, and so each row a fix."""
    counts = [len(vertices) for _, vertices in zip(range(100), lines(cells), strict=False)]
    return max(counts) == 1


def as_wkb(cells: Cells) -> list[bytes | None]:
    """Points and lines with their parts and heights, from WKB, WKT or GeoJSON; None for anything else."""
    found: list[bytes | None] = []
    for value in cells.values.to_pylist():
        try:
            found.append(_flat_wkb(_wkb_of_text(value.strip()) if isinstance(value, str) else value))
        except (ValueError, TypeError):
            found.append(None)
    return found


def _wkb_of_text(text: str) -> bytes | None:
    if found := WKT.fullmatch(text):
        return shapely.to_wkb(_from_wkt(found[1]))
    if found := WKB_HEX.fullmatch(text):
        return bytes.fromhex(found[1])
    from_json(text)  # for the limit on nesting
    return shapely.to_wkb(shapely.from_geojson(text, on_invalid="ignore"))


def points(cells: Cells) -> Floats:
    """x and y of a column of points; NaN where there is none."""
    is_wkb = pa.types.is_binary(cells.values.type) or pa.types.is_large_binary(cells.values.type)
    if pa.types.is_string(cells.values.type):
        parts = pc.extract_regex(cells.values, PLAIN_WKT_POINT)
        if not parts.null_count:
            return np.column_stack([values.floats(parts.field(axis)) for axis in "xy"])
    if is_wkb and pc.max(pc.binary_length(cells.values)).as_py() in range(1, MOST_WKB_POINT_BYTES + 1):
        parsed = shapely.from_wkb(cells.values.to_numpy(zero_copy_only=False), on_invalid="ignore")
        if (shapely.get_num_coordinates(parsed) == 1).all():
            return shapely.get_coordinates(parsed)
    xy = np.full((len(cells.lines), 2), np.nan)
    for row, vertices in enumerate(lines(cells)):
        if len(vertices) > 1:
            raise cells.error(row, "a line among points. Keep lines and points in separate files.")
        if len(vertices):
            xy[row] = vertices[0, :2]
    return xy


def lines(cells: Cells) -> Iterator[Floats]:
    """Each cell's vertices as rows of x, y and a measure, which is NaN where there is none."""
    for row, value in enumerate(cells.values.to_pylist()):
        try:
            vertices = vertices_of(value)
        except ValueError as error:
            raise cells.error(row, f"{NOT_A_LINE}: {error}.") from error
        if len(vertices) > MOST_FIXES_IN_TRIP:
            raise cells.error(row, f"with more than the limit of {MOST_FIXES_IN_TRIP:,} points in a trip.")
        yield vertices


def vertices_of(value: Any) -> Floats:
    """Rows of x, y and a measure. Raises ValueError."""
    if isinstance(value, str):
        return _from_text(value.strip())
    if isinstance(value, bytes):
        return _from_wkb(value)
    if isinstance(value, dict):
        kind, coordinates = value.get("type"), value.get("coordinates")
        if kind not in ("Point", "MultiPoint", "LineString", "MultiLineString"):
            raise ValueError(f"its type is {kind}")
        if kind == "MultiLineString" and isinstance(coordinates, list) and coordinates:
            return np.concatenate([_from_lists(part) for part in coordinates])
        return _from_lists([coordinates] if kind == "Point" and coordinates else coordinates)
    return _from_lists(value)


def decode_polyline(text: str, precision: int) -> Floats:
    """Rows of longitude and latitude from Google's encoding. Raises ValueError."""
    if not ENCODED_POLYLINE.fullmatch(text):
        raise ValueError("it is none of these, or is cut short")
    return np.array(polyline.decode(text, precision, geojson=True))


def _from_text(text: str) -> Floats:
    if text.lower() in values.NO_VALUE:
        return np.empty((0, 3))
    if re.match(r"""\[\s*[][(\d-]|\{\s*"|\(\s*[(\d-]""", text):
        return vertices_of(from_json(text.replace("(", "[").replace(")", "]")))  # Python prints tuples so
    if found := WKB_HEX.fullmatch(text):
        return _from_wkb(bytes.fromhex(found[1]))
    if found := WKT.fullmatch(text):
        return _from_geometry(_from_wkt(found[1]))
    if found := LAT_LON.fullmatch(text):  # as maps on the web show a place
        return _from_lists([float(found[2]), float(found[1])])
    lon_lat = decode_polyline(text, 5)
    return _from_lists(lon_lat / 10 if (np.abs(lon_lat) > (180, 90)).any() else lon_lat)


def _from_wkt(text: str) -> Any:
    return shapely.from_wkt(text.replace("\u00a0", " "), on_invalid="ignore")


def _from_wkb(wkb: bytes) -> Floats:
    return _from_geometry(shapely.from_wkb(_flat_wkb(wkb), on_invalid="ignore"))


def _flat_wkb(wkb: Any) -> bytes:
    """GEOS, up to 3.14 at least, crashes on deeply nested collections, so each part's kind is checked first."""
    at, parts_left = 0, 1
    while parts_left and at + 9 <= len(wkb):
        order: Literal["little", "big"] = "little" if wkb[at] else "big"
        code = int.from_bytes(wkb[at + 1 : at + 5], order)
        iso_axes, kind = divmod(code & 0xFFFF, 1000)
        if wkb[at] > 1 or kind not in (POINT, LINE, *(MULTIPLE if at == 0 else ())):
            raise ValueError("it is another kind of geometry")
        has_z, has_m = code & EWKB_Z or iso_axes in (1, 3), code & EWKB_M or iso_axes in (2, 3)
        point_bytes = 8 * (2 + bool(has_z) + bool(has_m))
        at += 9 if code & EWKB_SRID else 5
        count = int.from_bytes(wkb[at : at + 4], order)
        at += point_bytes if kind == POINT else 4 + count * point_bytes if kind == LINE else 4
        parts_left += count - 1 if kind in MULTIPLE else -1
    return bytes(wkb)


def _from_geometry(geometry: Any) -> Floats:
    if geometry is None:
        raise ValueError("it is malformed")
    return shapely.get_coordinates(geometry, include_m=True)


def _from_lists(coordinates: Any) -> Floats:
    """A third or fourth number may be a height or a time; the last is taken as the measure."""
    try:
        if isinstance(coordinates, list) and all(isinstance(point, list) for point in coordinates):
            width = max(map(len, coordinates), default=0)  # only some may have a height
            coordinates = [point + [None] * (width - len(point)) * (len(point) > 1) for point in coordinates]
        given = np.array([] if coordinates is None else coordinates, np.float64, ndmin=2)
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError("its points are not all lists of numbers") from error
    if not given.size:
        return np.empty((0, 3))
    if given.ndim != 2 or not 2 <= given.shape[1] <= 4:
        raise ValueError("a point needs two to four numbers")
    return np.column_stack(
        [given[:, :2], given[:, -1] if given.shape[1] > 2 else np.full(len(given), np.nan)]
    )
