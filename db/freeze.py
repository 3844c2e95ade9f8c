"""Rewrite the first revision's SQL from the models and `sql/`: python db/freeze.py

Only for as long as that revision is unreleased. After that, a change is a new revision.
"""

import re
from pathlib import Path

from pathrank.db.tables import Base
from pathrank.db.tables.definition import functions_and_views, tables

REVISION = Path(__file__).parent / "migrations" / "versions" / "0001_first_schema.py"
HEADER = "-- Frozen by db/freeze.py. Today's source is pathrank/db/tables/ and sql/.\n\n"


def drops() -> str:
    created = re.findall(r"^CREATE (FUNCTION|VIEW|TYPE) (pathrank\.\w+)", functions_and_views(), re.MULTILINE)
    created = [("TABLE", table.fullname) for table in Base.metadata.sorted_tables] + created
    # Triggers hold on to their functions. Nothing else cascades: a user's view on ours stops a downgrade.
    triggers = re.findall(
        r"^CREATE TRIGGER (\w+)\s.*?\bON (pathrank\.\w+)", functions_and_views(), re.M | re.S
    )
    created += [("TRIGGER", f"{name} ON {table}") for name, table in triggers]
    return "".join(f"DROP {kind} {name};\n" for kind, name in reversed(created))


if __name__ == "__main__":
    REVISION.with_suffix(".up.sql").write_text(HEADER + tables() + functions_and_views(), encoding="utf-8")
    REVISION.with_suffix(".down.sql").write_text(HEADER + drops(), encoding="utf-8")
