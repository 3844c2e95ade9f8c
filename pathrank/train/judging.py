"""The few figures by which training chooses and reports. `pathrank evaluate` gives the full set."""

import numpy as np

from pathrank.arrays import Floats
from pathrank.candidates import Searched
from pathrank.db import Connection
from pathrank.rankers.base import Ranker
from pathrank.rankers.offers import choose_offers
from pathrank.train.stream import stream, unchanged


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
    conn: Connection, ranker: Ranker, validation: Searched, test: Searched
) -> dict[str, dict[str, float]]:
    figures = {}
    for split, sample in ("validation", validation), ("test", test):
        first, best_of_3 = similarities(conn, ranker, sample)
        figures[split] = {
            "trips": len(first),
            "top1": float(first.mean()),
            "best_of_3": float(best_of_3.mean()),
        }
    return figures
