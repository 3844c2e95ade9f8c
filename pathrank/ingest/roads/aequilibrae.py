"""The links of an AequilibraE model, whose `modes` has a letter for each kind of traffic."""

import numpy as np

from pathrank.ingest.formats.tables import Table
from pathrank.ingest.roads.columns import texts
from pathrank.ingest.roads.features import VectorFeatures

EXTRA_COLUMNS = ("modes",)
CAR_LETTER = "c"


def is_aequilibrae(table: Table) -> bool:
    return "modes" in table.header and not {"a_node", "link_type"}.isdisjoint(table.header)


def complete(features: VectorFeatures) -> None:
    """Close the links that are not for cars, unless another column says which those are."""
    if "motor_vehicle" in features.columns:
        return
    is_for_cars = np.array([CAR_LETTER in cell for cell in texts(features.extra["modes"])], bool)
    if is_for_cars.any():
        features.values["motor_vehicle"] = np.where(is_for_cars, "yes", "no").astype(object)
        features.columns["motor_vehicle"] = "modes"
    else:
        features.notes.append(f"No link has the mode '{CAR_LETTER}', so all are taken to be for cars.")
