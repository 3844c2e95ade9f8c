"""What every ranker does."""

from typing import NamedTuple, Protocol

from pathrank.arrays import Floats
from pathrank.rankers.choices import Choices


class Prediction(NamedTuple):
    """By path."""

    merit: Floats  # the higher, the better
    is_score: bool = False  # whether merit is the expected similarity to the driven route
    weight: Floats | None = None  # the share of a query's drivers expected nearest to the path
    chance: Floats | None = None  # that a driver takes this very path
    least_k: Floats | None = None  # the path is offered only where at least this many routes are asked for


class Ranker(Protocol):
    def predict(self, choices: Choices) -> Prediction: ...
