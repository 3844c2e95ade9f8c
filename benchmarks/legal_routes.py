"""Whether routes on real maps are legal, by day and by night: python -m benchmarks.legal_routes DATA_FOLDER

The extracts have hardly any timed rules, so each is also judged with simulated ones. As a control, the same routes
are judged by the rules of the other hours. Exits with 1 if a route breaks a rule of its own hour.
"""

import sys
import tempfile
from pathlib import Path

from pathrank.db import connect
from pathrank.upkeep.roads import ingest_roads
from tests.ingest.roads.timed_law import with_simulated_rules
from tests.ingest.roads.traffic_law import CAR, FAULTS, TRUCK, judge_timed_rules

DATABASE = "benchmark_legal_routes"  # stays empty
RANDOM_PAIRS = 50


def count_faults(file: Path, sizes: dict[str, float], label: str) -> int:
    with connect(DATABASE) as conn, conn.transaction(force_rollback=True):
        ingest_roads(conn, file, **sizes)
        findings = judge_timed_rules(conn, file, sizes, RANDOM_PAIRS)
    own = [counts for (left, judged), counts in findings.items() if left == judged]
    faults = {fault: count for fault in FAULTS if (count := sum(counts[fault] for counts in own))}
    control = sum(counts[fault] for counts in findings.values() for fault in FAULTS) - sum(faults.values())
    routes = sum(counts["routes"] for counts in own)
    print(
        f"{label}: {routes:,} routes, faults: {faults or 0}; by the rules of other hours: {control:,}",
        flush=True,
    )
    return sum(faults.values())


def main(data: Path) -> int:
    fault_count = 0
    with tempfile.TemporaryDirectory() as folder:
        for file in [*sorted((data / "osm").iterdir()), data / "porto" / "roads.osm.pbf"]:
            maps = {"as it is": file}
            if file.parent.name == "osm":
                maps["with simulated rules"] = with_simulated_rules(file, Path(folder))
            for kind, map_file in maps.items():
                for vehicle, sizes in ("car", CAR), ("truck", TRUCK):
                    fault_count += count_faults(
                        map_file, sizes, f"{file.relative_to(data)} {kind}, {vehicle}"
                    )
    return min(fault_count, 1)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
