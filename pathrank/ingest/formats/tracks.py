"""What GPS receivers and their programs write: GPX, KML, NMEA and PLT, as tables of text with a row a point.

GDAL reads GPX and KML too, but cannot say on which line a bad point stands.
"""

import csv
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from xml.parsers import expat

import pynmea2

from pathrank.errors import InputError
from pathrank.ingest.formats.documents import TOO_LARGE
from pathrank.ingest.formats.files import format_suffix, open_bytes
from pathrank.ingest.formats.nesting import TOO_DEEP
from pathrank.ingest.formats.tables import Table, table_of_rows
from pathrank.ingest.formats.times import DAY_S, SPREADSHEET_EPOCH_DAYS
from pathrank.limits import MOST_DOCUMENT_BYTES, MOST_NESTING

TRACK_FORMS = ("GPX", "KML")  # whose rows have the columns track, name and is_plan, and are in order
PLT_HEADER_LINES = 6
Row = dict[str, str | None]


def gpx_table(file: Path) -> Table:
    """A row for each point of a track or route. GPX keeps its times in UTC, whether or not they say so."""
    reader = _GpxReader()
    reader.parse(file, "GPX")
    if not reader.rows:
        raise InputError.at(file, "holds no GPX track or route.")
    return table_of_rows(str(file), "GPX", reader.rows, reader.lines, "line", utc_columns=["time"])


def kml_table(file: Path) -> Table:
    """A row for each point of a gx:Track or a line, and for each placemark that has a time."""
    reader = _KmlReader()
    reader.parse(file, "KML")
    if not reader.rows:
        raise InputError.at(file, "holds no KML track, line or point with a time.")
    return table_of_rows(str(file), "KML", reader.rows, reader.lines, "line")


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


class _XmlReader:
    """Calls `opened` and `closed` with `path` set to the names of the open elements, in lower case."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.lines: list[int] = []
        self.path: list[str] = []
        self.track_count, self.first_row = 0, 0
        self.name: str | None = None
        self._text: list[str] = []
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        self._parser.CharacterDataHandler = self._text.append
        self._parser.EntityDeclHandler = self._refuse_entity

    def parse(self, file: Path, form: str) -> None:
        try:
            self._parser.Parse(_whole(file), True)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise InputError.at(file, f"is not valid {form}: {error}.") from error
        if all(
            row["is_plan"] == "1" for row in self.rows
        ):  # a plan with no recording beside it is all there is
            for row in self.rows:
                row["is_plan"] = "0"

    def opened(self, attributes: dict[str, str]) -> None:
        raise NotImplementedError

    def closed(self, text: str) -> None:
        raise NotImplementedError

    def add_point(self, lon: str | None = None, lat: str | None = None, *_: str) -> None:
        self.rows.append({"lon": lon, "lat": lat})
        self.lines.append(self._parser.CurrentLineNumber)

    def begin_track(self) -> None:
        self.track_count, self.first_row, self.name = self.track_count + 1, len(self.rows), None

    def end_track(self, *, is_plan: bool) -> None:
        for row in self.rows[self.first_row :]:
            row.update(track=str(self.track_count), name=self.name, is_plan=str(int(is_plan)))

    def _refuse_entity(self, *_: object) -> None:
        raise ValueError("it declares an XML entity")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self.path.append(tag.rpartition(":")[2].lower())
        self._text.clear()
        if len(self.path) > MOST_NESTING:
            raise ValueError(TOO_DEEP)
        self.opened(attributes)

    def _end(self, _: str) -> None:
        self.closed(" ".join("".join(self._text).split()))
        self._text.clear()
        self.path.pop()


class _GpxReader(_XmlReader):
    def opened(self, attributes: dict[str, str]) -> None:
        match self.path:
            case [_, "trk", *_, "trkpt"] | [_, "rte", "rtept"]:
                self.add_point(attributes.get("lon"), attributes.get("lat"))
            case [_, "trk" | "rte"]:
                self.begin_track()

    def closed(self, text: str) -> None:
        match self.path:
            case [_, "trk", *_, "trkpt", "time"] | [_, "rte", "rtept", "time"]:
                self.rows[-1]["time"] = text
            case [_, "trk" | "rte", "name"]:
                self.name = text or None
            case [_, "trk" | "rte" as kind]:
                self.end_track(is_plan=kind == "rte")


class _KmlReader(_XmlReader):
    """The timed points of one folder are one track. Loggers save a line through them too, which is no second."""

    def __init__(self) -> None:
        super().__init__()
        self.times: list[str] = []  # of a gx:Track's points
        self.start: str | None = None  # of the whole placemark
        self.place: list[str] = []
        self.line: list[list[str]] = []
        self.folder_track: int | None = None

    def opened(self, attributes: dict[str, str]) -> None:
        if self.path[-1] == "placemark":
            self.begin_track()
            self.times, self.start, self.place, self.line = [], None, [], []
        elif self.path[-1] in ("folder", "document"):
            self.folder_track = None

    def closed(self, text: str) -> None:
        if "placemark" not in self.path:
            return
        match self.path:
            case [*_, "placemark", "name"]:
                self.name = text or None
            case [*_, "track", "when"]:
                self.times.append(text)
            case [*_, "placemark", "timestamp", "when"] | [*_, "placemark", "timespan", "begin"]:
                self.start = text
            case [*_, "track", "coord"]:
                self.add_point(*text.split())
            case [*_, "linestring", "coordinates"]:
                self.line += [point.split(",") for point in text.replace(", ", ",").split()]
            case [*_, "placemark", "point", "coordinates"]:
                self.place = text.split(",")
            case [*_, "placemark"]:
                self._end_placemark()

    def _end_placemark(self) -> None:
        """A gx:Track says it all: a line, a point or a span of time beside it only sums it up."""
        is_timed_point = False
        if len(self.rows) == self.first_row:
            if is_timed_point := bool(self.place and self.start and not self.line):
                self.line, self.name = [self.place], None
            for place in self.line:
                self.add_point(*place)
        points, times = self.rows[self.first_row :], self.times or ([self.start] if self.start else [])
        if len(times) not in (0, 1, len(points)):
            raise ValueError(f"a track has {len(times)} times for {len(points)} points")
        for point, time in zip(points, times, strict=False):
            point["time"] = time
        self.end_track(is_plan=len(times) < len(points))
        if is_timed_point:
            self.folder_track = self.folder_track or self.track_count
            points[0]["track"] = str(self.folder_track)
