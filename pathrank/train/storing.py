"""A trained model's rows: the one that earned its figures, and the one refitted on every trip."""

from typing import Any, NamedTuple

import numpy as np

from pathrank.arrays import Ints
from pathrank.candidates.stage import Samples
from pathrank.db import Connection
from pathrank.rankers.base import Ranker
from pathrank.rankers.models import HELD_OUT_SUFFIX, Model, store_model


class Learned(NamedTuple):
    ranker: Ranker
    settings: dict[str, Any]
    weights: bytes | None
    trip_ids: Ints  # all that it saw, in fitting or in choosing


def store_learned(
    conn: Connection,
    name: str,
    kind: str,
    first: Learned,
    refitted: Learned | None,
    *,
    samples: Samples,
    digest: str,
    figures: dict[str, Any],
    refitted_set_id: int | None = None,
) -> Model:
    """Store NAME-held-out and the refitted NAME. With no refit, NAME itself is held out.

    Both rank the candidate set of the test sample, unless the refit has its own.
    """
    test_set_id = samples.test.candidate_set_id

    def store(row_name: str, learned: Learned, set_id: int, held_out_id: int | None = None) -> Model:
        return store_model(
            conn,
            name=row_name,
            kind=kind,
            candidate_set_id=set_id,
            training_set_ids=[sample.candidate_set_id for sample in samples.training],
            fingerprint=digest,
            trip_ids=np.sort(learned.trip_ids),
            settings=learned.settings,
            figures=figures,
            weights=learned.weights,
            held_out_id=held_out_id,
        )

    if refitted is None:
        return store(name, first, test_set_id)
    with conn.transaction():
        held_out = store(name + HELD_OUT_SUFFIX, first, test_set_id)
        return store(name, refitted, refitted_set_id or test_set_id, held_out.id)
