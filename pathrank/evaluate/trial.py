"""One model's results, trip by trip."""

from typing import NamedTuple

import numpy as np

from pathrank.arrays import Floats
from pathrank.candidates.stage import Searched
from pathrank.db import Connection, query, scalar
from pathrank.db.workers import in_batches
from pathrank.evaluate.measures import Ratio, calibration, rank_correlations
from pathrank.network.graph import load_graph
from pathrank.rankers.base import Ranker
from pathrank.rankers.choices import Choices, choices_from, read_rows
from pathrank.rankers.offers import Offers, choose_offers
from pathrank.rankers.stream import stream

COVERED_SIMILARITY = 0.8
OFFERED_MEASURES = ("top1", "precision", "recall", "best_of_3", "best_candidate", "coverage")
COMMON_MEASURES = ("mae", "mare", "kendall_tau", "spearman_rho")


class Trial(NamedTuple):
    measures: dict[str, Ratio]
    calibration: list[dict[str, float]]  # empty where the ranker gives no scores


def try_rankers(
    conn: Connection, rankers: list[Ranker], own: Searched, common_set_id: int | None = None
) -> list[Trial]:
    """The results of rankers that share a candidate set, in the order of its queries.

    The COMMON_MEASURES are taken only where a common set is given.
    """
    driven_m = np.array(scalar(conn, query("evaluate.driven_lengths"), [own.query_ids]))
    sheets = [_Sheet(np.array(own.query_ids)) for _ in rankers]
    for choices, offers in stream(
        conn, [own], lambda one: (one, [choose_offers(conn, by, one) for by in rankers])
    ):
        for sheet, its_offers in zip(sheets, offers, strict=True):
            sheet.mark_offers(choices, its_offers, driven_m)
    graph = load_graph(conn)
    for batch in in_batches(own.query_ids, 128) if common_set_id else ():
        params = {"query_ids": batch, "own_set_id": own.candidate_set_id, "common_set_id": common_set_id}
        if rows := read_rows(conn, "evaluate.common_choices", params):
            choices, is_common = choices_from(graph, rows), np.array([row.is_common for row in rows])
            for sheet, ranker in zip(sheets, rankers, strict=True):
                sheet.mark_common(choices, choose_offers(conn, ranker, choices, 1), choices.padded(is_common))
    return [sheet.trial() for sheet in sheets]


def top1_by_trip(conn: Connection, ranker: Ranker, sample: Searched) -> Floats:
    """How like the driven route each query's first route is; 0 with no route."""
    return try_rankers(conn, [ranker], sample)[0].measures["top1"].part


class _Sheet:
    def __init__(self, query_ids: np.ndarray) -> None:
        count = len(query_ids)
        self.query_ids, self.by_id = query_ids, np.argsort(query_ids)
        # A trip that gets no route counts, as 0, in the measures of what is offered.
        self.measures = {name: Ratio(np.zeros(count), np.ones(count)) for name in OFFERED_MEASURES}
        self.measures |= {name: Ratio(np.zeros(count), np.zeros(count)) for name in COMMON_MEASURES}
        self.scores: list[Floats] = []
        self.similarities: list[Floats] = []

    def _trips(self, choices: Choices) -> np.ndarray:
        return self.by_id[np.searchsorted(self.query_ids, choices.query_id, sorter=self.by_id)]

    def mark_offers(self, choices: Choices, offers: Offers, driven_m: Floats) -> None:
        trips, first = self._trips(choices), offers.rank == 1
        top1, length_m = choices.label[first], choices.length_m[first]
        shared_m = top1 / (1 + top1) * (length_m + driven_m[trips])
        best_candidate = choices.padded(choices.label).max(axis=1)
        values = {
            "top1": top1,
            "precision": np.minimum(shared_m / np.maximum(length_m, 1e-9), 1),
            "recall": np.minimum(shared_m / np.maximum(driven_m[trips], 1e-9), 1),
            "best_of_3": choices.padded(choices.label * (offers.rank > 0)).max(axis=1),
            "best_candidate": best_candidate,
            "coverage": best_candidate >= COVERED_SIMILARITY,
        }
        for name, by_trip in values.items():
            self.measures[name].part[trips] = by_trip
        if not np.isnan(offers.score[0]):
            self.scores.append(offers.score[offers.offered])
            self.similarities.append(choices.label[offers.offered])

    def mark_common(self, choices: Choices, offers: Offers, is_common: np.ndarray) -> None:
        trips, merit, label = (
            self._trips(choices),
            choices.padded(offers.merit),
            choices.padded(choices.label),
        )
        tau, rho, can_rank = rank_correlations(merit, label, is_common)
        values = {"kendall_tau": (tau, can_rank), "spearman_rho": (rho, can_rank)}
        if not np.isnan(offers.score[0]):
            error = (np.abs(merit - label) * is_common).sum(axis=1)
            values |= {
                "mae": (error, is_common.sum(axis=1)),
                "mare": (error, (label * is_common).sum(axis=1)),
            }
        for name, (part, whole) in values.items():
            self.measures[name].part[trips], self.measures[name].whole[trips] = part, whole

    def trial(self) -> Trial:
        fifths = (
            calibration(np.concatenate(self.scores), np.concatenate(self.similarities)) if self.scores else []
        )
        return Trial(self.measures, fifths)
