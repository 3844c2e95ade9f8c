"""Compare models and baselines on the same held-out trips."""

from pathrank.evaluate.report import Evaluation
from pathrank.evaluate.stage import evaluate

__all__ = ["Evaluation", "evaluate"]
