"""Trips and their matches in the database's binary forms, converted a batch at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import shapely

from pathrank.arrays import Floats, Ints, starts_of
from pathrank.db.bulk import binary_arrays
from pathrank.match.geometry import piece_lines
from pathrank.match.matcher import Matcher
from pathrank.match.records import Records
from pathrank.match.settings import BREAK_REASONS
from pathrank.match.tracks import Matches, confidence

MULTIPOINT_HEADER_BYTES = 9
WKB_POINT_M = np.dtype([("order", "u1"), ("kind", "<u4"), ("lon_lat", "<f8", 2), ("m", "<f8")])

# Arrays and geometries go as `bytea`, already in their binary forms.
MATCHED_PIECE_COLUMNS = {
    "trip_id": "int8",
    "piece": "int4",
    "edge_ids": "bytea",
    "start_fraction": "float8",
    "end_fraction": "float8",
    "times_s": "bytea",
    "length_m": "float8",
    "confidence": "float8",
    "break_reason": "text",
    "fix_count": "int4",
    "stray_fix_count": "int4",
    "own_line": "bytea",
}
DRIVEN_ROUTE_COLUMNS = {
    "trip_id": "int8",
    "edge_ids": "bytea",
    "start_fraction": "float8",
    "end_fraction": "float8",
    "origin": "bytea",
    "destination": "bytea",
    "leg": "int4",
    "start_s": "float8",
}


def read_fixes(multipoints: Sequence[bytes | None]) -> tuple[Floats, Floats, Ints]:
    """The degrees, the times and the tracks' starts, from little-endian WKB."""
    bodies = [(wkb or b"")[MULTIPOINT_HEADER_BYTES:] for wkb in multipoints]
    points = np.frombuffer(b"".join(bodies), WKB_POINT_M)
    starts = starts_of([len(body) // WKB_POINT_M.itemsize for body in bodies])
    return points["lon_lat"].copy(), points["m"].copy(), starts


def binary_geometries(geometries: Records) -> list[bytes]:
    return shapely.to_wkb(shapely.set_srid(geometries, 4326), include_srid=True).tolist()


def matched_piece_rows(matcher: Matcher, matches: Matches, trip_ids: Ints) -> Iterator[tuple[Any, ...]]:
    pieces, spans, _ = matches
    starts, numbers = np.append(pieces["first_span"], len(spans)), np.arange(len(pieces))
    times_s = np.insert(spans["enter_s"], pieces["end_span"], pieces["leave_s"])
    times = binary_arrays(times_s, starts + np.arange(len(starts)))
    return zip(
        trip_ids[pieces["trip"]].tolist(),
        (numbers - np.searchsorted(pieces["trip"], pieces["trip"]) + 1).tolist(),
        binary_arrays(spans["edge"], starts),
        spans["start"][pieces["first_span"]].tolist(),
        spans["end"][pieces["end_span"] - 1].tolist(),
        [None if untimed else row for row, untimed in zip(times, np.isnan(pieces["leave_s"]), strict=True)],
        pieces["length_m"].tolist(),
        confidence(pieces).tolist(),
        [BREAK_REASONS[reason] for reason in pieces["break_reason"]],
        pieces["fix_count"].tolist(),
        pieces["strays"].tolist(),
        _own_lines(matcher, matches),
        strict=True,
    )


def _own_lines(matcher: Matcher, matches: Matches) -> list[bytes]:
    """None for a piece whose line follows from its edges and its two fractions, as nearly all do."""
    pieces, spans, _ = matches
    starts_late, ends_early = spans["start"] > 0, spans["end"] < 1
    starts_late[pieces["first_span"]] = ends_early[pieces["end_span"] - 1] = False
    turning = np.searchsorted(pieces["end_span"], np.flatnonzero(starts_late | ends_early), "right")
    lines = np.full(len(pieces), None)
    if len(turning):
        lines[turning] = piece_lines(matcher, matches)[turning]
    return binary_geometries(lines)
