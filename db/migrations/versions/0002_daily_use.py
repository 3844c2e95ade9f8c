"""What daily use needs. The folder of the same name has the SQL, a file for each topic."""

from pathlib import Path

from pathrank.db import code, revising
from pathrank.db.tables import Base

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    revising.run_folder(__file__)
    code.set_aside(revising.connection(), ["_span_around", "_search_layer", "_main_turns", "_turns_near"])
    # Two inputs of each path, and two of its query, say how it fits the headings.
    headings = {
        "read_path.0.weight": [146, 146, 165, 165],
        "utility_head.weight": [114, 114],
        "score_head.weight": [147, 147],
    }
    revising.add_inputs("sequence", 2, headings)


def downgrade() -> None:
    """Only ever on the way to the base. It leaves an empty first schema, for that revision to drop."""
    conn = revising.connection()
    code.uninstall(conn)
    conn.execute(f"DROP TABLE {', '.join(Base.metadata.tables)}")
    conn.execute(Path(__file__).with_name("0001_first_schema.up.sql").read_text(encoding="utf-8"))
