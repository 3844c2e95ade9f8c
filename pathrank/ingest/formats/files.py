"""Open a user's file, compressed or not."""

import io
import lzma
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa

from pathrank.errors import InputError, PathRankError

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".xz": None, ".zip": None}
FRESH_S = 3600


def format_suffix(file: Path) -> str:
    """`.csv` for `trips.CSV.gz`."""
    name = Path(file.name.lower())
    return Path(name.stem).suffix if name.suffix in COMPRESSIONS else name.suffix


def is_fresh(file: Path) -> bool:
    """Whether it was changed so lately that it may still be growing."""
    return time.time() - file.stat().st_mtime < FRESH_S


@contextmanager
def open_bytes(file: Path) -> Iterator[IO[bytes]]:
    if not file.is_file():
        raise InputError.at(file, "there is no such file.")
    try:
        with _decompressed(file) as stream:
            yield stream
    except (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError.at(file, f"cannot be read: {error}") from error


@contextmanager
def open_text(file: Path, encoding: str) -> Iterator[IO[str]]:
    with open_bytes(file) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding)
        except LookupError as error:
            raise PathRankError(f"{encoding!r} is not an encoding. Try utf-8, utf-16 or cp1252.") from error
        try:
            yield text
        except UnicodeError as error:
            raise InputError.at(
                file, f"is not {encoding} text. Save it as UTF-8, or give --encoding (cp1252, utf-16, ...)."
            ) from error


def _decompressed(file: Path) -> IO[bytes]:
    suffix = file.suffix.lower()
    if suffix == ".xz":
        return lzma.open(file)
    if suffix == ".zip":
        with zipfile.ZipFile(file) as archive:
            names = [name for name in archive.namelist() if name[-1] != "/" and "__MACOSX" not in name]
            if len(names) != 1 or archive.getinfo(names[0]).flag_bits & 1:
                raise InputError.at(file, "a zip archive must hold one file and have no password. Unpack it.")
            return archive.open(names[0])
    if suffix in COMPRESSIONS:
        return io.BufferedReader(pa.CompressedInputStream(str(file), COMPRESSIONS[suffix]))
    return file.open("rb")
