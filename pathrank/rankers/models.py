"""Models as the database keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from psycopg.types.json import Jsonb

from pathrank.arrays import Ints
from pathrank.db import Connection, query, scalar
from pathrank.errors import PathRankError

BASELINES = ("fastest", "shortest")
HELD_OUT_SUFFIX = "-held-out"  # of the twin that saw no test trip


class Kind(NamedTuple):
    module: str  # whose `load(conn, model)` rebuilds the ranker; only some of them need torch
    inputs_version: int = 1  # raised, with a migration of the stored weights, when its features change


KINDS = {
    "costs": Kind("default.costs"),
    "sequence": Kind("default.sequence", inputs_version=2),
    "paper": Kind("paper.network"),
    "least_cost": Kind("baselines.least_cost"),
    "most_travelled": Kind("baselines.most_travelled"),
    "regression": Kind("baselines.regression"),
    "path_size_logit": Kind("baselines.path_size_logit"),
}


@dataclass(frozen=True)
class Model:
    """A row of `model`, less its weights and trips."""

    id: int
    name: str
    kind: str
    is_active: bool
    candidate_set_id: int
    cost_set_id: int
    held_out_id: int | None
    settings: dict[str, Any]
    figures: dict[str, Any]
    inputs_version: int


def find_model(
    conn: Connection, *, model_id: int | None = None, name: str | None = None, fingerprint: str | None = None
) -> Model | None:
    """The newest model that fits; given nothing, the active one."""
    row = conn.execute(
        query("models.find"), {"id": model_id, "name": name, "fingerprint": fingerprint}
    ).fetchone()
    return None if row is None else Model(*row)


def get_model(conn: Connection, name: str | None = None) -> Model:
    """The newest model of that name, or else the active one."""
    if model := find_model(conn, name=name):
        return model
    if not (names := scalar(conn, "SELECT string_agg(DISTINCT name, ', ') FROM model")):
        raise PathRankError("No roads are loaded. Run `pathrank ingest roads FILE` first.")
    wanted = "active" if name is None else f"named {name!r}"
    raise PathRankError(f"No model is {wanted}. These are stored: {names}.")


def store_model(
    conn: Connection,
    *,
    name: str,
    kind: str,
    candidate_set_id: int,
    training_set_ids: Sequence[int],
    fingerprint: str,
    trip_ids: Ints,
    settings: dict[str, Any],
    figures: dict[str, Any],
    weights: bytes | None = None,
    held_out_id: int | None = None,
) -> Model:
    row = {
        "name": name,
        "kind": kind,
        "candidate_set_id": candidate_set_id,
        "training_set_ids": list(training_set_ids),
        "held_out_id": held_out_id,
        "fingerprint": fingerprint,
        "trip_ids": trip_ids.tolist(),
        "settings": Jsonb(settings),
        "figures": Jsonb(figures),
        "weights": weights,
        "inputs_version": KINDS[kind].inputs_version,
    }
    model = find_model(conn, model_id=scalar(conn, query("models.add"), row))
    assert model is not None
    return model


def model_weights(conn: Connection, model: Model) -> bytes:
    return scalar(conn, "SELECT weights FROM model WHERE id = %s", [model.id])


def trips_seen(conn: Connection, model: Model) -> Ints:
    return np.array(scalar(conn, "SELECT trip_ids FROM model WHERE id = %s", [model.id]), np.int64)


def activate(conn: Connection, model: Model) -> None:
    """Make this the model that ranks by default."""
    with conn.transaction():
        conn.execute("UPDATE model SET is_active = false WHERE is_active AND id <> %s", [model.id])
        conn.execute("UPDATE model SET is_active = true WHERE id = %s AND NOT is_active", [model.id])


def held_out_twin(conn: Connection, model: Model) -> Model:
    """The model that earned this one's figures, which may be itself."""
    return (model.held_out_id and find_model(conn, model_id=model.held_out_id)) or model
