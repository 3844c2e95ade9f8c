"""What revisions are written with. Released revisions call these, so what they do may never change."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy
from alembic import op

from pathrank.db.connection import Connection
from pathrank.db.statements import query, scalar


def connection() -> Connection:
    """That of the running migration."""
    return op.get_bind().connection.driver_connection  # type: ignore[return-value]


def run_folder(revision_file: str) -> None:
    """Run the SQL files in the folder that is named like the revision, in the order of their names."""
    for file in sorted(Path(revision_file).with_suffix("").glob("*.sql")):
        connection().execute(file.read_text(encoding="utf-8"))


def grant_to_readers(right: str, *, of: str) -> None:
    """Give a right to all who may read the column `of`, so that functions which need it still work for them."""
    table, column = of.split(".")
    params = {"right": right, "table": f"pathrank.{table}", "column": column}
    connection().execute(scalar(connection(), query("code.readers"), params) or "")


def add_inputs(kind: str, version: int, places: Mapping[str, Sequence[int]]) -> None:
    """Bring the stored networks of a kind to this version of their inputs, without changing what they answer.

    `places` gives, for each layer's weight, the old columns before which a column of zeros goes.
    """
    conn = connection()
    older = "SELECT id, weights FROM model WHERE kind = %s AND inputs_version = %s"
    for model_id, stored in conn.execute(older, [kind, version - 1]).fetchall():
        weights = safetensors.numpy.load(stored)
        weights |= {name: np.insert(weights[name], at, 0, axis=1) for name, at in places.items()}
        conn.execute(
            "UPDATE model SET weights = %s, inputs_version = %s WHERE id = %s",
            [safetensors.numpy.save(weights), version, model_id],
        )
