"""What every ranker does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from pathrank.arrays import Floats
from pathrank.rankers.choices import Choices


class Prediction(NamedTuple):
    merit: Floats  # by path; the higher, the better
    is_score: bool = False  # whether merit is the expected similarity to the driven route
    weight: Floats | None = None  # by path: the share of a query's drivers expected nearest to it
    chance_weights: Sequence[float] | None = None  # as pathrank._choose_routes() applies them


class Predictor(Protocol):
    def predict(self, choices: Choices) -> Prediction: ...


@dataclass(frozen=True)
class CostsInSql:
    """The model `costs`, which pathrank._judge_by_costs() applies for every interface."""

    weights: dict[str, Any]


Ranker = Predictor | CostsInSql
