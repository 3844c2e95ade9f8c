"""The default ranker: the network, with the costs and past trips that it reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import safetensors.torch
import torch

from pathrank.db import Connection, scalar
from pathrank.history.routes import History, load_history
from pathrank.rankers.base import Prediction
from pathrank.rankers.choices import Choices
from pathrank.rankers.default.chance import USUAL_WEIGHTS, with_chance
from pathrank.rankers.default.costs import CostRanker
from pathrank.rankers.default.features import FeatureMaker
from pathrank.rankers.default.network import NetworkSettings, SequenceNetwork
from pathrank.rankers.models import Model, model_weights

# Bounds the memory of every process that ranks.
MOST_PRECEDENTS = 250_000


@dataclass(frozen=True)
class SequenceRanker:
    network: SequenceNetwork
    features: FeatureMaker
    chance_weights: Sequence[float] = USUAL_WEIGHTS

    def predict(self, choices: Choices) -> Prediction:
        with torch.inference_mode():
            output = self.network.eval()(self.features(choices))
        score, weight = output.score.numpy(), output.log_weight.exp().numpy()
        prediction = Prediction(score[choices.is_path], is_score=True, weight=weight[choices.is_path])
        return with_chance(choices, prediction, self.chance_weights)


def load_precedents(conn: Connection, cost_set_id: int) -> History:
    """The last-loaded of the trips that a cost set learned from."""
    trip_ids = scalar(conn, "SELECT trip_ids FROM cost_set WHERE id = %s", [cost_set_id])
    return load_history(conn, trip_ids[-MOST_PRECEDENTS:])


def load(conn: Connection, model: Model) -> SequenceRanker:
    prior = CostRanker(**model.settings["prior"])
    network = SequenceNetwork(NetworkSettings(**model.settings["network"]), prior.overlap_weight)
    network.load_state_dict(safetensors.torch.load(model_weights(conn, model)))
    history = load_precedents(conn, model.cost_set_id)
    features = FeatureMaker(conn, history, [model.cost_set_id], prior)
    return SequenceRanker(network, features, model.settings.get("chance_weights", USUAL_WEIGHTS))
