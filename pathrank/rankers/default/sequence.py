"""The default ranker: the network, with the costs and past trips that it reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.torch
import torch

from pathrank.costs.sets import COST_SMOOTHING_S
from pathrank.db import Connection, query, scalar
from pathrank.history.routes import History, load_history
from pathrank.rankers.base import Prediction
from pathrank.rankers.choices import Choices
from pathrank.rankers.default.chance import USUAL_WEIGHTS
from pathrank.rankers.default.costs import CostRanker
from pathrank.rankers.default.features import FeatureMaker
from pathrank.rankers.default.network import NetworkSettings, SequenceNetwork
from pathrank.rankers.default.trust import trust
from pathrank.rankers.models import Model, model_weights

# Bounds the memory of every process that ranks.
MOST_PRECEDENTS = 250_000


@dataclass(frozen=True)
class SequenceRanker:
    network: SequenceNetwork
    features: FeatureMaker
    chance_weights: Sequence[float] = USUAL_WEIGHTS
    fewest_precedents: Sequence[float] = ()

    def predict(self, choices: Choices) -> Prediction:
        batch = self.features(choices)
        with torch.inference_mode():
            output = self.network.eval()(batch)
        share = trust(batch.precedents.numpy(), self.fewest_precedents)[choices.path_query()]
        # The costs were no better tested on such queries, so the map's times count beside them.
        prior, map_s = (
            self.features.prior,
            choices.totals(self.features.graph.travel_time_s) + COST_SMOOTHING_S,
        )
        map_penalty = choices.padded((1 - share) * prior.cost_weight * np.log(map_s))
        by_costs = prior.scored(choices, batch.utility.numpy() - map_penalty)
        assert by_costs.weight is not None
        score, weight = (
            share * learned.numpy()[choices.is_path] + (1 - share) * usual
            for learned, usual in ((output.score, by_costs.merit), (output.log_weight.exp(), by_costs.weight))
        )
        return Prediction(score, True, weight, self.chance_weights)


def load_precedents(conn: Connection, cost_set_id: int) -> History:
    """The last-loaded of the trips that a cost set learned from."""
    return load_history(conn, scalar(conn, query("costs.last_trips"), [MOST_PRECEDENTS, cost_set_id]))


def load(conn: Connection, model: Model) -> SequenceRanker:
    prior = CostRanker(**model.settings["prior"])
    network = SequenceNetwork(NetworkSettings(**model.settings["network"]), prior.overlap_weight)
    network.load_state_dict(safetensors.torch.load(model_weights(conn, model)))
    history = load_precedents(conn, model.cost_set_id)
    features = FeatureMaker(conn, history, [model.cost_set_id], prior)
    return SequenceRanker(
        network, features, model.settings["chance_weights"], model.settings["fewest_precedents"]
    )
