"""The ways to rank a query's candidates: baselines, learned costs and neural models."""

from importlib import import_module

from pathrank.db import Connection
from pathrank.errors import PathRankError
from pathrank.models import Model
from pathrank.rankers.base import Ranker

# A model's kind names the module whose `load(conn, model)` rebuilds it. Only some of them need torch.
KINDS = ("least_cost", "costs", "sequence", "paper", "most_travelled", "regression", "path_size_logit")


def load_ranker(conn: Connection, model: Model) -> Ranker:
    if model.kind not in KINDS:
        raise PathRankError(
            f"Model {model.name!r} is of the kind {model.kind!r}, which needs a newer PathRank."
        )
    return import_module(f"pathrank.rankers.{model.kind}").load(conn, model)
