"""From what the user named (files, folders, patterns, tables) to tables that can be read."""

import glob
import hashlib
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from pathrank.db import Connection
from pathrank.errors import InputError
from pathrank.ingest.formats.delimited import open_table
from pathrank.ingest.formats.documents import JSON_SUFFIXES, json_table, read_json
from pathrank.ingest.formats.files import format_suffix
from pathrank.ingest.formats.frames import Frame, frame_name, frame_table
from pathrank.ingest.formats.layers import (
    LAYER_SUFFIXES,
    TABLE_PREFIX,
    database_table,
    find_relation,
    layer_table,
)
from pathrank.ingest.formats.parquet import PARQUET_SUFFIXES
from pathrank.ingest.formats.tables import Table, with_constants
from pathrank.ingest.formats.tracks import gpx_table, is_nmea, kml_table, nmea_table, plt_table
from pathrank.ingest.options import TripOptions
from pathrank.ingest.trips.reading import vocabulary_for
from pathrank.progress import say

Source = Path | str | Frame  # text is a file or a pattern, and after `expand` a table with its prefix
TRACK_READERS = {".gpx": gpx_table, ".kml": kml_table, ".kmz": kml_table, ".plt": plt_table}
SUFFIXES_IN_FOLDERS = (
    *(".csv", ".tsv", ".txt", ".nmea", ".nma", *TRACK_READERS),
    *(*PARQUET_SUFFIXES, *JSON_SUFFIXES, *LAYER_SUFFIXES),
)
NOTES = ("readme", "license", "licence", "labels")  # GeoLife has labels.txt beside its tracks
GPSBABEL = "Convert it with `gpsbabel -i {} -f FILE -o gpx -F FILE.gpx`."
UNREAD_FORMATS = {
    ".fit": "a Garmin FIT file. " + GPSBABEL.format("garmin_fit"),
    ".tcx": "a Garmin TCX file. " + GPSBABEL.format("gtrnctr"),
    ".gdb": "a Garmin MapSource file. " + GPSBABEL.format("gdb"),
    ".sbp": "a NaviGPS log. " + GPSBABEL.format("sbp"),
    ".ubx": "a u-blox binary log. Have u-center save its NMEA sentences.",
    **dict.fromkeys((".feather", ".arrow", ".orc", ".avro"), "not read. Save it as Parquet."),
    **dict.fromkeys(
        (".pkl", ".pickle"), "a pickle. Pass the frame to `pathrank.ingest_trips`, or save it as Parquet."
    ),
    **dict.fromkeys(
        (".sqlite", ".gml", ".tab", ".mif"), "not read. Convert it with `ogr2ogr FILE.gpkg FILE`."
    ),
}
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def expand(sources: Source | Iterable[Source]) -> list[Source]:
    """Each file or table once, in a fixed order, and then the frames."""
    files: list[Path | str] = []
    frames = []
    for source in [sources] if isinstance(sources, Source) else sources:
        if isinstance(source, Frame):
            frames.append(source)
            continue
        if str(source).startswith(TABLE_PREFIX):
            files.append(str(source))
            continue
        path = Path(source).expanduser()
        found = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not found:
            raise InputError.at(source, "there is no such file.")
        for match in found:
            files += _files_in(match) if match.is_dir() else [match]
    for name in map(full_name, files):
        if (printable := name.encode(errors="replace").decode()) != name:
            raise InputError.at(printable, "its name is not UTF-8. Rename it.")
    return [*{full_name(file): file for file in files}.values(), *frames]


def full_name(source: Source) -> str:
    if isinstance(source, Frame):
        return frame_name(source)
    return str(source.resolve()) if isinstance(source, Path) else source


def _files_in(folder: Path) -> list[Path]:
    visible = [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file()
        and file.stem.lower() not in NOTES
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    ]
    files = [file for file in visible if format_suffix(file) in SUFFIXES_IN_FOLDERS or _is_nmea_log(file)]
    unread = [file for file in visible if format_suffix(file) in UNREAD_FORMATS]
    if not files and not unread:
        raise InputError.at(folder, "holds no CSV, TSV, Parquet, GPX, KML, NMEA or GeoJSON file.")
    if files and unread:
        why = UNREAD_FORMATS[format_suffix(unread[0])]
        say(f"Passing over {len(unread):,} of the files in {folder}. {unread[0].name} is {why}")
    return files or unread


def _is_nmea_log(file: Path) -> bool:
    return format_suffix(file) in (".nmea", ".nma", ".log", ".txt") and is_nmea(file)


def digest_of(file: Source) -> str | None:
    """None where one file does not hold it all, as with a Shapefile's attributes."""
    if not isinstance(file, Path) or format_suffix(file) in LAYER_SUFFIXES:
        return None
    if not file.is_file():
        raise InputError.at(file, "is not a regular file. Save what the pipe holds first.")
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def open_source(conn: Connection, source: Source, options: TripOptions) -> Table:
    if isinstance(source, Frame):
        return frame_table(source)
    if isinstance(source, str):
        return database_table(conn, find_relation(conn, source.removeprefix(TABLE_PREFIX)))
    table = _open_file(source, options)
    # A partitioned data set keeps some columns in the names of its folders: vehicle_id=van1/part-0.parquet.
    pairs = (folder.split("=", 1) for folder in source.absolute().parent.parts if "=" in folder)
    constants = {unquote(name): None if value == HIVE_NULL else unquote(value) for name, value in pairs}
    constants = {name: value for name, value in constants.items() if name not in table.header}
    return with_constants(table, constants) if constants else table


def _open_file(file: Path, options: TripOptions) -> Table:
    suffix = format_suffix(file)
    if suffix in UNREAD_FORMATS:
        raise InputError.at(file, f"is {UNREAD_FORMATS[suffix]}")
    if suffix in LAYER_SUFFIXES:
        return layer_table(file, partial(_only_layer, file), meant_as="trips")
    if suffix in TRACK_READERS:
        return TRACK_READERS[suffix](file)
    if suffix in JSON_SUFFIXES:
        return json_table(file, read_json(file, options.encoding))
    if _is_nmea_log(file):
        return nmea_table(file)
    return open_table(file, vocabulary_for(options), encoding=options.encoding, header=options.header)


def _only_layer(file: Path, layers: Mapping[str, str]) -> str:
    if len(layers) != 1:
        raise InputError.at(file, f"has {len(layers)} layers with geometry. Save the trips in a file alone.")
    return next(iter(layers))
