"""Choice sets for discrete-choice models, and the path-size logit on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import softmax

from pathrank.candidates.stage import candidate_set, search_trips
from pathrank.candidates.strategies import StrategyOptions
from pathrank.costs.sets import ingest_cost_set
from pathrank.db import Connection, exclusive, query
from pathrank.db.workers import in_batches
from pathrank.errors import PathRankError
from pathrank.history.plan import make_plan
from pathrank.progress import progress
from pathrank.rankers.baselines.path_size_logit import fit_logit

QUERIES_PER_BATCH = 200
CLASSES = ("motorway", "primary", "secondary", "residential")
CHOICE_SCHEMA = pa.schema(
    [
        *((name, pa.int64()) for name in ("choice_id", "alternative", "chosen", "added")),
        *((name, pa.float64()) for name in ("length_m", "travel_time_s", "path_size")),
        *((f"{kind}_turns", pa.int64()) for kind in ("left", "right", "u")),
        *((f"{name}_{unit}", pa.float64()) for unit in "ms" for name in CLASSES),
        *((name, pa.string()) for name in ("trip_name", "driver_id")),
        ("depart_at", pa.timestamp("us", "UTC")),
    ]
)
# Secondary roads are what the other classes are measured against.
TERMS = (
    "travel_time_s",
    "motorway_s",
    "primary_s",
    "residential_s",
    "left_turns",
    "right_turns",
    "log_path_size",
)
MOST_FITTED_TRIPS = 5000


def as_batch(rows: Sequence[tuple[Any, ...]], schema: pa.Schema) -> pa.RecordBatch:
    return pa.record_batch(list(zip(*rows, strict=True)) or [()] * len(schema), schema=schema)


def choice_batches(conn: Connection, most_trips: int | None, workers: int | None) -> Iterator[pa.RecordBatch]:
    """The alternatives come from the map's own speeds, so that nothing learned from the choices shapes them."""
    history = make_plan(conn).history
    trip_ids = np.array(
        list(dict.fromkeys(history.trip_id[np.argsort(history.sample_key, kind="stable")].tolist()))
    )
    set_id = candidate_set(conn, ingest_cost_set(conn), StrategyOptions().stored())
    query_ids = sorted(search_trips(conn, set_id, trip_ids[:most_trips], workers=workers).query_ids)
    with progress("Describing alternatives", len(query_ids)) as advance:
        for batch in in_batches(query_ids, QUERIES_PER_BATCH):
            params = {"candidate_set_id": set_id, "query_ids": batch}
            yield as_batch(
                conn.execute(query("choices.alternatives"), params, binary=True).fetchall(), CHOICE_SCHEMA
            )
            advance(len(batch))


@dataclass(frozen=True)
class PreferenceReport:
    choices: int
    terms: list[tuple[Any, ...]]

    def __str__(self) -> str:
        lines = [
            f"A path-size logit on {self.choices:,} choices, with standard errors (also in pathrank.route_preference):"
        ]
        for term, coefficient, error, meaning, its_error in self.terms:
            words = f"  {meaning} (± {its_error:.2g})" if meaning else ""
            lines.append(f"  {term:<15}{coefficient:>10.4f} ± {error:.4f}{words}")
        return "\n".join(lines)


def estimate_preferences(
    conn: Connection,
    *,
    most_trips: int = MOST_FITTED_TRIPS,
    with_added: bool = False,
    workers: int | None = None,
) -> PreferenceReport:
    """Fit a path-size logit to the rows of `export_choices`, and store it in the view `route_preference`.

    Parameters
    ----------
    conn
        From `connect`. The trips must be matched.
    most_trips
        The size of the sample.
    with_added
        Whether to keep the choices whose driven route had to be added. Such a route is mostly slower than all its
        alternatives, which were chosen for being fast, so drivers then seem not to mind time.
    workers
        Batches to work on at once; by default one a core.

    Returns
    -------
    report
        The number of `choices`, and the `terms` with their coefficients, standard errors and meanings.
    """
    with exclusive(conn):
        table = pa.Table.from_batches(choice_batches(conn, most_trips, workers), CHOICE_SCHEMA)
        if not with_added:
            choice_id = table["choice_id"].to_numpy()
            table = table.filter(~np.isin(choice_id, choice_id[table["added"].to_numpy() == 1]))
        table = table.append_column("log_path_size", [np.log(table["path_size"].to_numpy())])
        counts = np.unique(table["choice_id"], return_counts=True)[1]
        is_path = np.arange(counts.max(initial=1)) < counts[:, None]
        by_place, chosen = np.zeros((*is_path.shape, len(TERMS))), np.zeros(is_path.shape)
        by_place[is_path], chosen[is_path] = np.column_stack([table[term] for term in TERMS]), table["chosen"]
        varies = np.abs((by_place - by_place[:, :1])[is_path]).max(axis=0, initial=0) > 1e-6
        if not varies[0]:
            raise PathRankError(
                "The trips have no alternatives that differ in time, so there is nothing to fit."
            )
        by_place = by_place[:, :, varies]
        coefficients = fit_logit(by_place, is_path, chosen.argmax(axis=1), ridge=1e-6)
        share = softmax(np.where(is_path, by_place @ coefficients, -np.inf), axis=1)
        centred = by_place - np.einsum("qp,qpt->qt", share, by_place)[:, None]
        covariance = np.linalg.pinv(np.einsum("qp,qpt,qpu->tu", share, centred, centred))
        columns = np.array(TERMS)[varies], coefficients, np.sqrt(covariance.diagonal()), covariance[0]
        with conn.transaction():
            conn.execute("DELETE FROM choice_coefficient")
            conn.execute(query("choices.store"), [len(counts), *(values.tolist() for values in columns)])
    return PreferenceReport(len(counts), conn.execute(query("choices.preferences"), [list(TERMS)]).fetchall())
