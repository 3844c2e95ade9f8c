"""The baseline that prefers the path whose roads most past trips drove."""

from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from pathrank.arrays import Floats, Ints
from pathrank.db import Connection
from pathrank.network.graph import RoadGraph, load_graph
from pathrank.rankers.base import Prediction
from pathrank.rankers.choices import Choices
from pathrank.rankers.models import Model, model_weights


@dataclass(frozen=True)
class MostTravelled:
    """Merit is the mean log count of trips along a path, so one busy road cannot excuse the rest."""

    weighted_length_m: Floats  # by edge

    def predict(self, choices: Choices) -> Prediction:
        return Prediction(choices.totals(self.weighted_length_m) / (choices.length_m + 1e-9))


def most_travelled(graph: RoadGraph, trip_count: Ints) -> MostTravelled:
    return MostTravelled(graph.length_m * np.log1p(trip_count[graph.original_id]))


def load(conn: Connection, model: Model) -> MostTravelled:
    return most_travelled(load_graph(conn), safetensors.numpy.load(model_weights(conn, model))["trip_count"])
