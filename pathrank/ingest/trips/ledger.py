"""The record of loads, in `trip_source`: what was read before and how, and what was set aside."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pathrank.db import Connection, query, scalar
from pathrank.errors import InputError
from pathrank.ingest.formats.tables import Table, plain_name
from pathrank.ingest.options import TripOptions
from pathrank.ingest.trips.sources import Input, stored_path


class Earlier(NamedTuple):
    """How a source like this one was read."""

    load_id: int
    options: TripOptions


class Ledger:
    """For one load."""

    def __init__(self, conn: Connection) -> None:
        self.conn, self.load_id = conn, scalar(conn, query("loads.next_id"))
        self.aside = {name: rest for name, *rest in conn.execute(query("loads.waiting_aside"))}

    def last_of_content(self, digest: str | None) -> tuple[str | None, TripOptions]:
        """'loaded' or 'undone', with the options then; None if it is to be read."""
        state, flags = self.conn.execute(query("loads.last_of_content"), [digest]).fetchone() or (None, "")
        return state, TripOptions.from_flags(flags)

    def of_same_name(self, given: Input) -> Earlier | None:
        return self._like(name=given.name) if given.has_own_name else None

    def of_same_columns(self, given: Input, table: Table | None) -> Earlier | None:
        """`table` is None if it does not open without options."""
        found = self._like(
            column_names=table and _column_names(table),
            folder=given.folder and _inside(given.folder),
            beside=_inside(given.folder or Path(given.name).parent),
        )
        # Another vehicle's file has the same columns.
        return found and found._replace(options=replace(found.options, driver=None))

    def _like(self, **known: object) -> Earlier | None:
        params = (
            dict.fromkeys(["name", "column_names", "folder", "beside"]) | known | {"load_id": self.load_id}
        )
        row = self.conn.execute(query("loads.like_this"), params).fetchone()
        return Earlier(row[0], TripOptions.from_flags(row[1])) if row else None

    def add(self, given: Input, digest: str | None, options: TripOptions, table: Table) -> int:
        row = [self.load_id, given.name, digest, options.as_flags(), _column_names(table)]
        return scalar(self.conn, query("loads.add_source"), row)

    def unchanged_problem(self, given: Input, digest: str | None, options: TripOptions) -> str | None:
        """Why a file was set aside, if neither it nor the options have changed."""
        _, *then, problem = self.aside.get(given.name, [None, None])
        return problem if digest and then == [digest, options.as_flags()] else None

    def set_aside(self, given: Input, digest: str | None, options: TripOptions, error: InputError) -> str:
        problem = str(error).encode(errors="replace").decode().replace("\0", "")
        self.conn.execute(
            query("loads.set_aside"), [self.load_id, given.name, digest, options.as_flags(), problem]
        )
        return problem

    def release(self, tried: set[str]) -> None:
        """Files that were set aside are so no longer once they have been tried again, or are gone."""
        done = [key for name, (key, *_) in self.aside.items() if name in tried or not Path(name).exists()]
        self.conn.execute(query("loads.release"), [done])


def _column_names(table: Table) -> list[str]:
    return sorted(map(plain_name, table.header))


def _inside(folder: Path) -> str:
    """What the names of its files start with."""
    return stored_path(folder).rstrip(os.sep) + os.sep
