"""From a stored model to the ranker that it stands for."""

from importlib import import_module

from pathrank.db import Connection
from pathrank.errors import PathRankError
from pathrank.rankers.base import Ranker
from pathrank.rankers.models import KINDS, Model


def load_ranker(conn: Connection, model: Model) -> Ranker:
    kind = KINDS.get(model.kind)
    if kind is None or kind.inputs_version != model.inputs_version:
        raise PathRankError(
            f"Model {model.name!r} is of the kind {model.kind!r}, with version {model.inputs_version} of its "
            "inputs, which needs a newer PathRank."
        )
    return import_module(f"pathrank.rankers.{kind.module}").load(conn, model)
