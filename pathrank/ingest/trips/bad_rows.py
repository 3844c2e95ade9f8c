"""Leave out the rows that must not stop a load, and count them."""

from collections import Counter
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from pathrank.ingest.formats.tables import Cells, RowError
from pathrank.ingest.formats.times import ImpossibleTime
from pathrank.ingest.trips.records import Outcome

MOST_ATTEMPTS = 200  # at one batch; some faults are found a row at a time
FEW_ROWS = 10  # so many may be all that a quiet night adds to a table

Batch = dict[str, Cells]
Converted = TypeVar("Converted")


class BadRows:
    """A file can be mended, so only its wild times are left out. A table's row would stop every later load."""

    def __init__(self, *, is_table: bool) -> None:
        self.tolerated = RowError if is_table else ImpossibleTime
        self.counts: Counter[Outcome] = Counter()
        self.first: RowError | None = None

    def converted(self, batch: Batch, convert: Callable[[Batch], Converted]) -> Converted | None:
        """What `convert` makes of the other rows; None if there are none."""
        for _ in range(MOST_ATTEMPTS):
            try:
                return convert(batch)
            except self.tolerated as error:
                is_bad = np.isin(next(iter(batch.values())).lines, error.lines)
                self.first = self.first or error
                outcome = Outcome.IMPOSSIBLE_TIME if isinstance(error, ImpossibleTime) else Outcome.UNREADABLE
                self.counts[outcome] += int(is_bad.sum())
            if is_bad.all():
                return None
            batch = {role: cells.rows(~is_bad) for role, cells in batch.items()}
        assert self.first
        raise self.first

    def refuse_if_most(self, good_count: int, *, is_sequel: bool) -> None:
        """Then the column is at fault, or the way that it is read. A sequel is the new rows of a known table."""
        if self.first and self.counts.total() > good_count + FEW_ROWS * is_sequel:
            raise self.first
