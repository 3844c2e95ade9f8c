"""The baselines that keep the order of the search: shortest, fastest, least fuel."""

from pathrank.db import Connection
from pathrank.rankers.base import Prediction
from pathrank.rankers.choices import Choices
from pathrank.rankers.models import Model


class LeastCost:
    def predict(self, choices: Choices) -> Prediction:
        return Prediction(-choices.cost)


def load(conn: Connection, model: Model) -> LeastCost:
    return LeastCost()
