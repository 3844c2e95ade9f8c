"""What can be trained besides the default ranker. The command line imports this, so it stays light."""

import math
from dataclasses import dataclass
from enum import StrEnum

from pathrank.errors import PathRankError


class Variant(StrEnum):
    PR_B = "pr-b"  # embeddings learned from nothing
    PR_A1 = "pr-a1"  # node2vec, frozen
    PR_A2 = "pr-a2"  # node2vec, fine-tuned


class WalkWeight(StrEnum):
    DISTANCE = "distance"
    TIME = "time"


@dataclass(frozen=True)
class PaperSettings:
    variant: Variant = Variant.PR_A2
    alpha: float = 0.6  # the share of the loss that goes to distance, time and fuel
    driver_context: bool = True
    time_context: bool = True
    p: float = 1.0  # a walk goes back to where it was with weight 1 / p
    q: float = 1.0  # and moves away from there with weight 1 / q
    walk_weight: WalkWeight = WalkWeight.DISTANCE
    embedding_size: int = 128
    hidden_size: int = 32
    most_epochs: int = 5

    def __post_init__(self) -> None:
        if self.variant not in tuple(Variant) or self.walk_weight not in tuple(WalkWeight):
            raise PathRankError(f"Variants are {', '.join(Variant)}; walks weigh {' or '.join(WalkWeight)}.")
        if not 0 <= self.alpha <= 1:
            raise PathRankError("alpha must lie between 0 and 1.")
        if not (0 < self.p < math.inf and 0 < self.q < math.inf):
            raise PathRankError("p and q must be positive numbers.")
        if min(self.most_epochs, self.embedding_size, self.hidden_size) < 1:
            raise PathRankError("The numbers of epochs and of units must be at least 1.")
