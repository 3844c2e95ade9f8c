"""From what the user named (files, folders, patterns, tables) to tables that can be read."""

import glob
import hashlib
from collections.abc import Iterable
from pathlib import Path

from pathrank.errors import InputError
from pathrank.ingest.delimited import PARQUET_SUFFIXES, open_table
from pathrank.ingest.documents import JSON_SUFFIXES, gpx_table, json_table, read_json
from pathrank.ingest.files import format_suffix
from pathrank.ingest.options import TripOptions
from pathrank.ingest.tables import Table
from pathrank.ingest.trips.reading import vocabulary_for

SUFFIXES_IN_FOLDERS = (".csv", ".tsv", ".txt", ".gpx", *PARQUET_SUFFIXES, *JSON_SUFFIXES)
NOTES = ("readme", "license", "licence")


def expand(sources: Iterable[Path | str]) -> list[Path]:
    """Each file once, in a fixed order."""
    files: list[Path] = []
    for source in sources:
        path = Path(source).expanduser()
        found = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not found:
            raise InputError.at(source, "there is no such file.")
        for match in found:
            files += _files_in(match) if match.is_dir() else [match]
    return list({file.resolve(): file for file in files}.values())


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


def digest_of(file: Path) -> str:
    if not file.is_file():
        raise InputError.at(file, "is not a regular file. Save what the pipe holds first.")
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def open_source(file: Path, options: TripOptions) -> Table:
    if format_suffix(file) == ".gpx":
        return gpx_table(file)
    if format_suffix(file) in JSON_SUFFIXES:
        return json_table(file, read_json(file, options.encoding))
    return open_table(file, vocabulary_for(options), encoding=options.encoding, header=options.header)
