"""Have a ranker judge candidates, and sql/40_choosing.sql choose the few worth offering."""

import json
from typing import Any, NamedTuple

import numpy as np
from psycopg.types.json import Jsonb

from pathrank.arrays import Floats, Ints
from pathrank.db import Connection, query
from pathrank.rankers.base import CostsInSql, Ranker
from pathrank.rankers.choices import Choices

USUAL_OFFERS = 3  # the k for which scores and chances are calibrated
AS_SQL_ARRAYS = str.maketrans("[]", "{}")


class Offers(NamedTuple):
    """By path, but for `offered`. What a ranker does not give is NaN."""

    offered: Ints  # the paths that have a rank, by query and then by rank
    rank: Ints  # 0 where the path is not offered
    merit: Floats
    score: Floats
    weight: Floats
    probability: Floats
    chance: Floats
    chance_inputs: Floats  # (path, input)

    def figures(self, paths: Ints | list[int]) -> dict[str, list[Any]]:
        """As users get them, with None for what is not given."""
        columns = {
            name: getattr(self, name)[paths].tolist() for name in ("rank", "score", "probability", "chance")
        }
        return {name: [None if one != one else one for one in values] for name, values in columns.items()}


def choose_offers(conn: Connection, ranker: Ranker, choices: Choices, k: int = USUAL_OFFERS) -> Offers:
    counts = choices.is_path.sum(axis=1)

    def by_query(by_path: Any) -> Any:
        return [None] * len(counts) if by_path is None else np.split(by_path, np.cumsum(counts)[:-1])

    similarities = [one[:count, :count] for one, count in zip(choices.similarity, counts, strict=True)]
    columns = choices.length_m, choices.cost, choices.layer_bits.astype(int), *choices.has_headings().T
    choice_sets = list(map(_sql_row, similarities, *map(by_query, columns)))
    params, is_score = {"choice_sets": choice_sets, "k": k, "judgements": None, "model": None}, True
    if isinstance(ranker, CostsInSql):
        params["model"] = Jsonb(ranker.weights)
    else:
        merit, is_score, weight, chance_weights = ranker.predict(choices)
        pairs = zip(by_query(merit), by_query(weight), strict=True)
        params["judgements"] = [_sql_row(*pair, chance_weights, None) for pair in pairs]
    table = np.array(conn.execute(query("ranking.choose"), params, binary=True).fetchall(), float)
    rank, merit, weight, probability, chance = table.T[:5]
    order = np.lexsort((rank, choices.path_query()))
    score = np.where(is_score, merit, np.nan)
    return Offers(
        order[rank[order] > 0], rank.astype(int), merit, score, weight, probability, chance, table[:, 5:]
    )


def _sql_row(*arrays: Any) -> str:
    fields = ("" if one is None else f'"{json.dumps(np.asarray(one).tolist())}"' for one in arrays)
    return f"({','.join(fields)})".translate(AS_SQL_ARRAYS)
