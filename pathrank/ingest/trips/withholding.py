"""Keep forgotten drivers' names out of the record of loads, where a file's path or its options could hold them."""

import hashlib
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from urllib.parse import unquote

from pathrank.db import Connection, query
from pathrank.ingest.formats.database import is_table
from pathrank.ingest.formats.values import plain_id
from pathrank.ingest.options import TripOptions
from pathrank.ingest.trips.vehicles import DATE


def withhold_names(conn: Connection, emptied_ids: Collection[int] = ()) -> None:
    """For the sources that have no trips. Their digests stay, so that a folder does not have them read again.

    `emptied_ids` are those whose trips were just forgotten.
    """
    forgotten = {bytes(digest) for (digest,) in conn.execute(query("loads.forgotten_drivers"))}
    kept = []
    for source_id, name, flags, had_forgotten_rows in conn.execute(query("loads.without_trips")).fetchall():
        options = TripOptions.from_flags(flags)
        words = [plain_id(options.driver or ""), *_words_in(name)]
        is_named = any(hashlib.sha256(word.encode()).digest() in forgotten for word in words)
        if is_named or had_forgotten_rows or source_id in emptied_ids:
            kept.append((source_id, name if is_table(name) else "", replace(options, driver=None).as_flags()))
    if kept:
        conn.execute(query("loads.withhold_names"), list(map(list, zip(*kept, strict=True))))


def _words_in(path: str) -> Iterator[str]:
    """Each run of whole words in a file's or a folder's name, dates aside."""
    for part in Path(path).parts:
        text = plain_id(DATE.sub("", unquote(part)))
        bounds = sorted({end for word in re.finditer(r"[^\W_]+", text) for end in word.span()})
        yield from (text[start:end] for start, end in combinations(bounds, 2))
