"""How fast is PathRank, beside its peers in the same run?

    python -m benchmarks.speed DATA_FOLDER [ROW ...] [--peer CHECKOUT] [--city NAME]

The rows are those of docs/speed.md; by default, all. The row `jobs` can also run a peer: another checkout of PathRank.
Rows work in databases of the embedded server, whose names start with --prefix, and which stay for later rows and runs.
Linux only, as CPU times include the server's processes.
"""

import argparse
import sys
from pathlib import Path

from benchmarks import speed_candidates, speed_jobs, speed_queries, speed_region
from benchmarks.accuracy import CITIES

ROWS = {
    row.__name__: row
    for row in (
        speed_jobs.jobs,
        speed_candidates.candidates,
        speed_queries.query,
        speed_region.roads,
        speed_region.far,
        speed_region.inside,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="*", default=ROWS, help=", ".join(ROWS))
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--city", choices=CITIES, action="append", help="for the row jobs")
    parser.add_argument("--prefix", default="benchmark")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no row is named {unknown.pop()}")
    sys.stdout.reconfigure(line_buffering=True)
    bench = speed_jobs.Bench(
        arguments.data.resolve(), arguments.prefix, arguments.peer, arguments.city or list(CITIES)
    )
    for row in arguments.rows:
        ROWS[row](bench)


if __name__ == "__main__":
    main()
