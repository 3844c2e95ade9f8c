"""Models as the database keeps them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from psycopg.types.json import Jsonb

from pathrank.arrays import Ints
from pathrank.db import Connection, query, scalar
from pathrank.db.bulk import id_list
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
    revision: int
    is_pinned: bool
    replaced_id: int | None
    verdict: str | None

    @property
    def state(self) -> tuple[int, int]:
        """While this stays the same, a ranker that was loaded from it is current."""
        return self.id, self.revision


def find_model(
    conn: Connection, *, model_id: int | None = None, name: str | None = None, fingerprint: str | None = None
) -> Model | None:
    """The newest model that fits; given nothing, the active one."""
    row = conn.execute(
        query("models.find"), {"id": model_id, "name": name, "fingerprint": fingerprint}
    ).fetchone()
    return None if row is None else Model(*row)


def get_model(conn: Connection, name: str | int | None = None) -> Model:
    """Find a stored model.

    Parameters
    ----------
    conn
        From `connect`.
    name
        A model's name, which means the newest of that name, or its id. None means the active model.

    Returns
    -------
    model
        With its `id`, `name`, `is_active`, `settings` and `figures`.
    """
    if not isinstance(name, int) and (model := find_model(conn, name=name)):
        return model
    if re.fullmatch(r"[0-9]{1,9}", str(name)) and (model := find_model(conn, model_id=int(str(name)))):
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
        "trip_ids": id_list(trip_ids),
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


def held_out_twin(conn: Connection, model: Model) -> Model:
    """The model that earned this one's figures, which may be itself."""
    return (model.held_out_id and find_model(conn, model_id=model.held_out_id)) or model


def describe_active(active: Model) -> str:
    if active.is_pinned:
        return (
            f"Model {active.name!r} (id {active.id}) is active and pinned: no update replaces it until you run "
            "`pathrank activate --auto`."
        )
    return (
        "With no better model, the fastest route stays active."
        if active.name == "fastest"
        else f"Model {active.name!r} is active."
    )
