"""From a stored model to the ranker that it stands for."""

from importlib import import_module

from pathrank.db import Connection
from pathrank.errors import PathRankError
from pathrank.rankers.base import Ranker
from pathrank.rankers.models import Model

# By kind, the module whose `load(conn, model)` rebuilds it. Only some of them need torch.
KINDS = {
    "costs": "default.costs",
    "sequence": "default.sequence",
    "paper": "paper.network",
    "least_cost": "baselines.least_cost",
    "most_travelled": "baselines.most_travelled",
    "regression": "baselines.regression",
    "path_size_logit": "baselines.path_size_logit",
}


def load_ranker(conn: Connection, model: Model) -> Ranker:
    if model.kind not in KINDS:
        raise PathRankError(
            f"Model {model.name!r} is of the kind {model.kind!r}, which needs a newer PathRank."
        )
    return import_module(f"pathrank.rankers.{KINDS[model.kind]}").load(conn, model)
