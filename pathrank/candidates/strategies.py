"""The settings of the ways to make candidates. The command line imports this, so it stays light."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pathrank.errors import PathRankError
from pathrank.limits import MOST_ENUMERATED_PATHS, MOST_ROUTES


class StrategyName(StrEnum):
    LAYERS = "layers"
    TOP_K = "top-k"
    DIVERSIFIED = "diversified"
    MULTI_COST = "multi-cost"


class Measure(StrEnum):
    TIME = "time"
    DISTANCE = "distance"
    FUEL = "fuel"


DEFAULT_LAYERS = 25
MOST_LAYERS = 100
MOST_COST_RATIO = 1.5  # a dearer path is never offered
_ENUMERATION = {"k": 9, "most_paths": 100}
# What each strategy can be told, with the defaults.
_SETTINGS: dict[StrategyName, dict[str, Any]] = {
    StrategyName.LAYERS: {"measure": Measure.TIME, "layers": DEFAULT_LAYERS},
    StrategyName.TOP_K: {"measure": Measure.TIME, **_ENUMERATION},
    StrategyName.DIVERSIFIED: {"measure": Measure.TIME, "threshold": 0.8, **_ENUMERATION},
    StrategyName.MULTI_COST: {"threshold": 0.8, **_ENUMERATION},
}


@dataclass(frozen=True)
class StrategyOptions:
    """A strategy on the costs from ingest. A setting that is None takes the strategy's default."""

    name: StrategyName = StrategyName.LAYERS
    measure: Measure | None = None
    k: int | None = None
    threshold: float | None = None
    most_paths: int | None = None
    layers: int | None = None

    def __post_init__(self) -> None:
        self.stored()

    def stored(self) -> dict[str, Any]:
        """As `candidate_set.strategy` holds it, and pathrank._find_candidates() reads it."""
        if self.name not in _SETTINGS or self.measure not in (None, *Measure):
            raise PathRankError(
                f"Strategies are {', '.join(StrategyName)}; measures are {', '.join(Measure)}."
            )
        given = {key: value for key, value in vars(self).items() if key != "name" and value is not None}
        for key in sorted(given.keys() - _SETTINGS[self.name].keys()):
            takers = " or ".join(name for name, known in _SETTINGS.items() if key in known)
            raise PathRankError(f"The strategy {self.name} has no setting {key}; give --strategy {takers}.")
        settings = _SETTINGS[self.name] | given
        if self.name != StrategyName.LAYERS:
            settings["most_cost_ratio"] = MOST_COST_RATIO
        if not 0 < settings.get("threshold", 1) <= 1:
            raise PathRankError("The threshold must be above 0 and at most 1.")
        for key, least, most in (
            ("layers", 1, MOST_LAYERS),
            ("k", 1, MOST_ROUTES),
            ("most_paths", settings.get("k", 1), MOST_ENUMERATED_PATHS),
        ):
            if not least <= settings.get(key, least) <= most:
                raise PathRankError(f"{key} must lie between {least} and the limit of {most:,}.")
        measure = str(settings.get("measure", Measure.TIME)).replace("time", "cost")  # one thing, from ingest
        return settings | {"name": self.name.replace("-", "_"), "measure": measure}
