"""The links of an AequilibraE model, whose `modes` has a letter for each kind of traffic."""

import numpy as np

from pathrank.ingest.formats.tables import Table, plain_name
from pathrank.ingest.roads.columns import texts
from pathrank.ingest.roads.features import VectorFeatures

CAR_LETTER = "c"


def modes_column(table: Table) -> str | None:
    """None if the table is no such model's."""
    name_of = {plain_name(name): name for name in table.header}
    return None if {"anode", "linktype"}.isdisjoint(name_of) else name_of.get("modes")


def complete(features: VectorFeatures, modes: str) -> None:
    """Close the links that are not for cars, unless another column says which those are."""
    if "motor_vehicle" in features.columns:
        return
    is_for_cars = np.array([CAR_LETTER in cell for cell in texts(features.extra[modes])], bool)
    if is_for_cars.any():
        features.values["motor_vehicle"] = np.where(is_for_cars, "yes", "no").astype(object)
        features.columns["motor_vehicle"] = modes
    else:
        features.notes.append(f"No link has the mode '{CAR_LETTER}', so all are taken to be for cars.")
