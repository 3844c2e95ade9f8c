"""From what the user named (files, folders, patterns, tables) to tables that can be read."""

import glob
import hashlib
from collections.abc import Iterable
from pathlib import Path

from pathrank.db import Connection
from pathrank.errors import InputError
from pathrank.ingest.formats.delimited import PARQUET_SUFFIXES, open_table
from pathrank.ingest.formats.documents import JSON_SUFFIXES, gpx_table, json_table, read_json
from pathrank.ingest.formats.files import format_suffix
from pathrank.ingest.formats.layers import LAYER_SUFFIXES, database_table, layer_table
from pathrank.ingest.formats.tables import Table
from pathrank.ingest.options import TripOptions
from pathrank.ingest.trips.reading import vocabulary_for

SUFFIXES_IN_FOLDERS = (".csv", ".tsv", ".txt", ".gpx", *PARQUET_SUFFIXES, *JSON_SUFFIXES, *LAYER_SUFFIXES)
TABLE_PREFIX = "table:"
Source = Path | str  # a file, or a table with its prefix
NOTES = ("readme", "license", "licence")


def expand(sources: Iterable[Path | str]) -> list[Source]:
    """Each file or table once, in a fixed order."""
    files: list[Source] = []
    for source in sources:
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
    return list({full_name(file): file for file in files}.values())


def full_name(source: Source) -> str:
    return str(source.resolve()) if isinstance(source, Path) else source


def _files_in(folder: Path) -> list[Path]:
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if format_suffix(file) in SUFFIXES_IN_FOLDERS
        and file.is_file()
        and file.stem.lower() not in NOTES
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise InputError.at(folder, "holds no CSV, TSV, Parquet, GPX or GeoJSON file.")
    return files


def digest_of(file: Source) -> str | None:
    """None where one file does not hold it all, as with a Shapefile's attributes."""
    if not isinstance(file, Path) or format_suffix(file) in LAYER_SUFFIXES:
        return None
    if not file.is_file():
        raise InputError.at(file, "is not a regular file. Save what the pipe holds first.")
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def open_source(conn: Connection, file: Source, options: TripOptions) -> Table:
    if not isinstance(file, Path):
        return database_table(conn, file.removeprefix(TABLE_PREFIX))
    if format_suffix(file) in LAYER_SUFFIXES:
        return layer_table(file)
    if format_suffix(file) == ".gpx":
        return gpx_table(file)
    if format_suffix(file) in JSON_SUFFIXES:
        return json_table(file, read_json(file, options.encoding))
    return open_table(file, vocabulary_for(options), encoding=options.encoding, header=options.header)
