"""What GPS receivers and their programs write: GPX, KML, NMEA and PLT, as tables of text with a row a point.

GDAL reads GPX and KML too, but cannot say on which line a bad point stands, and nor can lxml past line 65,535.
"""

import csv
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, repeat
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import pynmea2

from pathrank.errors import InputError
from pathrank.ingest.formats.documents import MOST_NESTING, TOO_DEEP, TOO_LARGE
from pathrank.ingest.formats.files import format_suffix, open_bytes
from pathrank.ingest.formats.tables import Table, table_of_rows
from pathrank.ingest.formats.times import DAY_S, SPREADSHEET_EPOCH_DAYS
from pathrank.limits import MOST_DOCUMENT_BYTES

TRACK_FORMS = ("GPX", "KML")  # whose rows have the columns track, name and is_plan, and are in order
TAGS_WITH_LINE = {"trkpt", "rtept", "placemark", "coord", "coordinates"}  # all would take much memory
PLT_HEADER_LINES = 6
Row = dict[str, str | None]


class _Point(NamedTuple):
    line: int
    time: str | None
    lon: str | None = None
    lat: str | None = None


class _Track(NamedTuple):
    name: str | None
    is_plan: bool
    points: list[_Point]


def gpx_table(file: Path) -> Table:
    """A row for each point of a track or route. GPX keeps its times in UTC, whether or not they say so."""
    tracks = []
    for track in (child for child in _xml(file, "GPX") if child.tag in ("trk", "rte")):
        points = [
            _Point(_line(point), _text(point.find("time")), point.get("lon"), point.get("lat"))
            for point in track.iter(f"{track.tag}pt")
        ]
        tracks.append(_Track(_text(track.find("name")), track.tag == "rte", points))
    return replace(_track_table(file, "GPX", tracks, "holds no GPX track or route."), utc_columns=["time"])


def kml_table(file: Path) -> Table:
    """A row for each point of a gx:Track or a line, and for each placemark that has a time.

    A gx:Track says it all, and a line or point beside it only sums it up. The timed points of a folder are one track.
    """
    tracks: dict[object, _Track] = {}
    folder_of = {
        child: parent for parent in _xml(file, "KML").iter() for child in parent.iterfind("placemark")
    }
    for mark in sorted(folder_of, key=_line):
        start = _text(mark.find("timestamp/when")) or _text(mark.find("timespan/begin"))
        times = [_text(when) for when in mark.iterfind(".//track/when")] or ([start] if start else [])
        places = [(_line(one), (one.text or "").split()) for one in mark.iterfind(".//track/coord")]
        places = places or _kml_places(mark, ".//linestring/coordinates")
        is_timed_point = not places and start
        places = _kml_places(mark, "point/coordinates") if is_timed_point else places
        if len(times) not in (0, 1, len(places)):
            raise InputError.at(
                file, f"a track has {len(times)} times for {len(places)} points.", line=_line(mark)
            )
        points = [
            _Point(line, time, *xy[:2])
            for (line, xy), time in zip(places, chain(times, repeat(None)), strict=False)
        ]
        if is_timed_point:
            tracks.setdefault(folder_of[mark], _Track(None, False, [])).points.extend(points)
        else:
            tracks[mark] = _Track(_text(mark.find("name")), len(times) < len(points), points)
    return _track_table(file, "KML", list(tracks.values()), "holds no KML track, line or point with a time.")


def _kml_places(mark: Element, path: str) -> list[tuple[int, list[str]]]:
    return [
        (_line(element), place.split(","))
        for element in mark.iterfind(path)
        for place in (_text(element) or "").replace(", ", ",").split()
    ]


def _track_table(file: Path, form: str, tracks: list[_Track], if_empty: str) -> Table:
    """A plan counts as one only beside a recording."""
    has_recording = any(track.points and not track.is_plan for track in tracks)
    rows, lines = [], []
    for number, (name, is_plan, points) in enumerate(tracks, 1):
        about = {"track": str(number), "name": name, "is_plan": str(int(is_plan and has_recording))}
        for line, time, lon, lat in points:
            rows.append({"lon": lon, "lat": lat} | ({"time": time} if time else {}) | about)
            lines.append(line)
    if not rows:
        raise InputError.at(file, if_empty)
    return table_of_rows(str(file), form, rows, lines, "line")


def _xml(file: Path, form: str) -> Element:
    """The root. Tags are in lower case and lose their prefixes, which many programs forget to declare."""
    parser, builder, open_elements = expat.ParserCreate(), TreeBuilder(), []

    def start(tag: str, attributes: dict[str, str]) -> None:
        tag = sys.intern(tag.rpartition(":")[2].lower())
        if tag in TAGS_WITH_LINE:
            attributes["line"] = str(parser.CurrentLineNumber)
        open_elements.append(builder.start(tag, attributes))
        if len(open_elements) > MOST_NESTING:
            raise ValueError(f"it {TOO_DEEP}")

    def refuse_entity(*_: object) -> None:
        raise ValueError("it declares an XML entity")

    parser.StartElementHandler, parser.EntityDeclHandler = start, refuse_entity
    parser.EndElementHandler = lambda _: builder.end(open_elements.pop().tag)
    parser.CharacterDataHandler, parser.buffer_text = builder.data, True
    try:
        parser.Parse(_whole(file), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError.at(file, f"is not valid {form}: {error}.") from error
    return builder.close()


def _line(element: Element) -> int:
    return int(element.attrib["line"])


def _text(element: Element | None) -> str | None:
    return None if element is None else " ".join((element.text or "").split()) or None


def is_nmea(file: Path) -> bool:
    """Loggers call such a file .txt or .log as often as .nmea."""
    if format_suffix(file) in (".nmea", ".nma"):
        return True
    with open_bytes(file) as stream:
        return sum(line[:2] in (b"$G", b"$P") for line in stream.read(1000).splitlines()) > 1


def nmea_table(file: Path) -> Table:
    """A row for each RMC sentence, or with none of those for each GGA. A void or garbled one has no position."""
    found: dict[str, dict[int, Row]] = {"RMC": {}, "GGA": {}}
    day, clock_at_day = None, None
    for number, line in enumerate(_text_lines(file), 1):
        text = line[line.find("$") :]
        kind, row = text[3:6], Row(lon=None, lat=None, time=None)
        if kind in found and not text.startswith("$P"):
            found[kind][number] = row
        elif kind != "ZDA":
            continue
        with suppress(ValueError, TypeError, AttributeError):
            sentence = pynmea2.parse(text)
            if kind != "GGA":
                day, clock_at_day = sentence.datestamp, sentence.timestamp
            if day and (kind == "RMC" or sentence.timestamp >= clock_at_day):
                row["time"] = f"{day} {sentence.timestamp:%H:%M:%S.%f}Z"
            if kind != "ZDA" and _has_position(sentence):
                row |= {"lon": str(sentence.longitude), "lat": str(sentence.latitude)}
    rows = found["RMC"] or found["GGA"]
    if not any(row["time"] for row in rows.values()):
        raise InputError.at(file, "holds no NMEA fix with a date. Have the logger write RMC sentences.")
    return table_of_rows(str(file), "NMEA", list(rows.values()), list(rows), "line")


def _has_position(sentence: pynmea2.NMEASentence) -> bool:
    """NMEA 4.10's last field of RMC is V where a receiver does not judge safety, which pynmea2 takes for void."""
    if isinstance(sentence, pynmea2.RMC):
        del sentence.data[pynmea2.RMC.name_to_idx["nav_status"] :]
    return bool(sentence.is_valid and sentence.lat)


def plt_table(file: Path) -> Table:
    """OziExplorer's tracks, as GeoLife has them: latitude, longitude, a flag, altitude, and days in UTC."""
    rows: dict[int, Row] = {}
    for number, cells in islice(enumerate(csv.reader(_text_lines(file)), 1), PLT_HEADER_LINES, None):
        if any(map(str.strip, cells)):
            try:
                lat, lon, _, _, days = cells[:5]
                time_s = max(round((float(days) - SPREADSHEET_EPOCH_DAYS) * DAY_S), 0)
            except (ValueError, OverflowError) as error:
                problem = "is not a PLT point: latitude, longitude, 0, altitude, days since 1899."
                raise InputError.at(file, problem, line=number) from error
            rows[number] = {"lon": lon, "lat": lat, "time": str(time_s)}
    if not rows:
        raise InputError.at(file, "holds no PLT points.")
    return table_of_rows(str(file), "PLT", list(rows.values()), list(rows), "line")


def _whole(file: Path) -> bytes:
    with open_bytes(file) as stream:
        if format_suffix(file) == ".kmz":
            with zipfile.ZipFile(stream) as archive:
                names = [entry for entry in archive.infolist() if entry.filename.lower().endswith(".kml")]
                if not names or names[0].flag_bits & 1:
                    raise InputError.at(file, "holds no KML that can be opened.")
                data = archive.open(names[0]).read(MOST_DOCUMENT_BYTES + 1)
        else:
            data = stream.read(MOST_DOCUMENT_BYTES + 1)
    if len(data) > MOST_DOCUMENT_BYTES:
        raise InputError.at(file, TOO_LARGE)
    return data


def _text_lines(file: Path) -> Iterator[str]:
    """Only digits and plain letters matter in these formats, and loggers put binary messages between them."""
    return (line.decode("ascii", "replace") for line in _whole(file).splitlines())
