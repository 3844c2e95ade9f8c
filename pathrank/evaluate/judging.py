"""The few figures by which training chooses and reports. `pathrank evaluate` gives the full set."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pathrank.arrays import Floats
from pathrank.candidates.stage import Samples, Searched
from pathrank.db import Connection
from pathrank.rankers.base import Ranker
from pathrank.rankers.models import BASELINES, Model
from pathrank.rankers.offers import choose_offers
from pathrank.rankers.stream import stream, unchanged


def similarities(conn: Connection, ranker: Ranker, sample: Searched) -> tuple[Floats, Floats]:
    """For each query, how like the driven route the first route is, and the best of 3; 0 with no route."""
    row_of = {query_id: row for row, query_id in enumerate(sample.query_ids)}
    offered = np.zeros((len(row_of), 3))
    for choices in stream(conn, [sample], unchanged):
        offers = choose_offers(choices, ranker.predict(choices), 3)
        rows = [row_of[query_id] for query_id in choices.query_id[offers.row].tolist()]
        offered[rows, offers.rank - 1] = choices.label[offers.path]
    return offered[:, 0], offered.max(axis=1)


def judge(
    conn: Connection, ranker: Ranker, samples: Samples, baselines: dict[str, dict[str, float]]
) -> dict[str, Any]:
    """What `model.figures` holds."""
    figures: dict[str, Any] = {"baselines": baselines}
    for split, sample in ("validation", samples.validation), ("test", samples.test):
        first, best_of_3 = similarities(conn, ranker, sample)
        figures[split] = {
            "trips": len(first),
            "top1": float(first.mean()),
            "best_of_3": float(best_of_3.mean()),
        }
    return figures | {"beats_fastest": figures["validation"]["top1"] > baselines["fastest"]["validation"]}


def top1_table(models: Sequence[Model]) -> str:
    """For models that were judged on the same trips."""
    figures = models[0].figures
    rows = [(f"{name} route", figures["baselines"][name]["test"]) for name in reversed(BASELINES)]
    rows += [(model.name, model.figures["test"]["top1"]) for model in models]
    trips = figures["test"]["trips"]
    title = f"Similarity of the first route to the driven one, on {trips:,} held-out trips:"
    return "\n".join([title, *(f"  {label:<15} {top1:.3f}" for label, top1 in rows)])
