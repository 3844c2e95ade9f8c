"""From what the user named (files, folders, patterns, tables) to tables that can be read."""

import glob
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import unquote

from pathrank.db import Connection
from pathrank.errors import InputError
from pathrank.ingest.formats.database import Relation, database_table, is_table
from pathrank.ingest.formats.delimited import open_table
from pathrank.ingest.formats.documents import JSON_SUFFIXES, json_table, read_json
from pathrank.ingest.formats.files import format_suffix
from pathrank.ingest.formats.frames import Frame, frame_name, frame_table
from pathrank.ingest.formats.layers import LAYER_SUFFIXES, layer_table
from pathrank.ingest.formats.parquet import PARQUET_SUFFIXES
from pathrank.ingest.formats.tables import Table, with_constants
from pathrank.ingest.formats.tracks import gpx_table, is_nmea, kml_table, nmea_table, plt_table
from pathrank.ingest.options import TripOptions
from pathrank.ingest.trips.reading import vocabulary_for
from pathrank.ingest.trips.unread import UNREAD_FORMATS, refuse_known_json
from pathrank.progress import say

Source = Path | str | Frame  # text is a file or a pattern, and after `expand` a table with its prefix
TRACK_READERS = {".gpx": gpx_table, ".kml": kml_table, ".kmz": kml_table, ".plt": plt_table}
SUFFIXES_IN_FOLDERS = (
    *(".csv", ".tsv", ".txt", ".nmea", ".nma", *TRACK_READERS),
    *(*PARQUET_SUFFIXES, *JSON_SUFFIXES, *LAYER_SUFFIXES),
)
NOTES = ("readme", "license", "licence", "labels")  # GeoLife has labels.txt beside its tracks
COMPANIONS = {".shp": (".dbf", ".prj", ".cpg"), ".gpkg": (".gpkg-wal",)}
AT = " at "  # between a table and the address of its database
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True, eq=False)
class Input:
    source: Source
    folder: Path | None = None  # in which the file was found, if the user named only that or a pattern
    address: str | None = None  # of the other database that holds the table

    @cached_property
    def name(self) -> str:
        """As it is stored."""
        if isinstance(self.source, Frame):
            return frame_name(self.source)
        if isinstance(self.source, Path):
            return stored_path(self.source)
        return f"{self.source}{AT}{self.address}" if self.address else self.source

    @property
    def has_own_name(self) -> bool:
        return not isinstance(self.source, Frame)


Sources = Source | Iterable[Source | Input]


def stored_path(path: Path) -> str:
    return str(path.resolve()).encode(errors="replace").decode()


def expand(sources: Sources) -> list[Input]:
    """Each file or table once, in a fixed order."""
    inputs: dict[object, Input] = {}
    for source in [sources] if isinstance(sources, Source) else sources:
        for one in [source] if isinstance(source, Input) else _inputs_of(source):
            key = one.name if one.has_own_name else id(one)
            if key not in inputs or not one.folder:
                inputs[key] = one
    return list(inputs.values())


def _inputs_of(source: Source) -> Iterator[Input]:
    if isinstance(source, Frame):
        yield Input(source)
    elif is_table(str(source)):
        yield Input(str(source))
    elif (path := Path(source).expanduser()).exists() and not path.is_dir():
        yield Input(path)
    else:
        found = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        inputs = [
            Input(file, match if match.is_dir() else match.parent)
            for match in found
            for file in (_files_in(match) if match.is_dir() else [match])
        ]
        if not inputs:
            empty = "holds no CSV, TSV, Parquet, GPX, KML, NMEA or GeoJSON file."
            raise InputError.at(source, empty if found else "there is no such file.")
        yield from inputs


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
    if files and unread:
        why = UNREAD_FORMATS[format_suffix(unread[0])]
        say(f"Passing over {len(unread):,} of the files in {folder}. {unread[0].name} is {why}")
    return files or unread


def _is_nmea_log(file: Path) -> bool:
    with suppress(InputError):  # which reading the file meets again, and reports
        return format_suffix(file) in (".nmea", ".nma", ".log", ".txt") and is_nmea(file)
    return False


def digest_of(file: Source) -> str | None:
    """Of a file, with those beside it that hold parts of it."""
    if not isinstance(file, Path):
        return None
    if not file.is_file():
        raise InputError.at(file, "is not a regular file. Save what the pipe holds first.")
    if stored_path(file) != str(file.resolve()):
        raise InputError.at(stored_path(file), "its name is not UTF-8. Rename it.")
    digest = hashlib.sha256()
    parts = (
        file.with_suffix(spell(one))
        for one in COMPANIONS.get(file.suffix.lower(), ())
        for spell in (str, str.upper)
    )
    for part in [file, *filter(Path.is_file, parts)]:
        try:
            with part.open("rb") as stream:
                hashlib.file_digest(stream, lambda: digest)
        except OSError as error:
            raise InputError.at(part, f"cannot be read: {error.strerror}.") from error
    return digest.hexdigest()


def open_source(conn: Connection, source: Path | Frame | Relation, options: TripOptions) -> Table:
    """`conn` is to the database of the user's tables."""
    if isinstance(source, Frame):
        return frame_table(source)
    if isinstance(source, Relation):
        return database_table(conn, source)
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
        unfinished: set[int] = set()
        refuse_known_json(file, document := read_json(file, options.value("encoding"), unfinished))
        return replace(json_table(file, document), unfinished_lines=unfinished)
    if _is_nmea_log(file):
        return nmea_table(file)
    return open_table(
        file,
        vocabulary_for(options),
        encoding=options.value("encoding"),
        header=options.header,
        may_be_unfinished=True,
    )


def _only_layer(file: Path, layers: Mapping[str, str]) -> str:
    if len(layers) != 1:
        raise InputError.at(file, f"has {len(layers)} layers with geometry. Save the trips in a file alone.")
    return next(iter(layers))
