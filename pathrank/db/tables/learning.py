"""What is learned from trips: cost sets and models."""

from datetime import datetime
from typing import Any

from sqlalchemy import ARRAY, REAL, BigInteger, CheckConstraint, ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped

from pathrank.db.tables.base import Base, column, identity, owner


class CostSet(Base):
    __tablename__ = "cost_set"
    __table_args__ = (
        CheckConstraint("purpose IN ('ingest', 'fold', 'held_out', 'final')", name="purpose"),
        {"comment": "A cost for every edge and turn. None changes once written."},
    )

    id: Mapped[int] = identity("Key.")
    purpose: Mapped[str] = column(
        "'ingest' (speeds from ingest), 'held_out' (learned from the training trips), 'fold' (from those "
        "less one fold, whose candidates it makes) or 'final' (from all usable trips)."
    )
    fingerprint: Mapped[str] = column("Digest of its trips and purpose.", unique=True)
    trip_ids: Mapped[list[int]] = column("The trips that it was learned from.", ARRAY(BigInteger))
    cost_per_m: Mapped[float] = column(
        "A low cost for a metre of progress, which bounds and guides searches."
    )
    created_at: Mapped[datetime] = column("When it was written.", default="now()")
    time_profile: Mapped[dict[str, Any] | None] = column(
        "How its times vary by the hour of the week, and how sure they are. Null if none were learned."
    )
    is_trimmed: Mapped[bool] = column(
        "A fold that has kept only the costs along its candidates, and serves no further search.",
        default="false",
    )


class EdgeCost(Base):
    __tablename__ = "edge_cost"
    __table_args__ = ({"comment": "An edge's costs and times; arrays are indexed by pathrank.time_slot()."},)

    cost_set_id: Mapped[int] = column("The cost set.", primary_key=True)
    edge_id: Mapped[int] = column("The edge.", primary_key=True)
    cost_s: Mapped[list[float]] = column("How long the edge feels to drivers: time scaled by preference.")
    travel_time_s: Mapped[list[float]] = column("How long it is expected to take, waits included.")
    trip_count: Mapped[int] = column("How many of the set's trips drove it.")
    stretch_id: Mapped[int] = column("Edges along one street within 500 m share this, and their cost noise.")


class TurnCost(Base):
    __tablename__ = "turn_cost"
    __table_args__ = (
        Index(None, "cost_set_id", "band", "x_m", "reach_m"),
        Index(
            "turn_cost_far_idx",
            "cost_set_id",
            "band",
            "x_m",
            "reach_m",
            postgresql_where=text("reach_m >= 5000"),
        ),
        {
            "comment": "A turn's costs by time slot, with all else that pgRouting needs, so that it reads one table."
        },
    )

    cost_set_id: Mapped[int] = column("The cost set.", primary_key=True)
    turn_id: Mapped[int] = column("The turn.", primary_key=True)
    from_edge: Mapped[int] = column("The edge that is left.")
    to_edge: Mapped[int] = column("The edge that is entered.")
    stretch_id: Mapped[int] = column("That of the entered edge.")
    band: Mapped[int] = column("y_m in whole units of 500 m, for the index.")
    x_m: Mapped[float] = column("The junction, east of the network's centre.", REAL)
    y_m: Mapped[float] = column("The junction, north of the network's centre.", REAL)
    next_x_m: Mapped[float] = column("The far end of the entered edge, east of the centre.", REAL)
    next_y_m: Mapped[float] = column("The far end of the entered edge, north of the centre.", REAL)
    reach_m: Mapped[float] = column("How far from both ends of a good route the turn can lie.", REAL)
    step_cost_s: Mapped[list[float]] = column("Cost of the turn plus that of the entered edge.")
    cost_s: Mapped[list[float]] = column("Cost of the turn alone, its penalty included.")
    delay_s: Mapped[float] = column(
        "How much longer than usual the edge that is left takes before this turn; negative if less.",
        REAL,
        default="0",
    )


class CandidateSet(Base):
    __tablename__ = "candidate_set"
    __table_args__ = (
        UniqueConstraint("cost_set_id", "strategy"),
        {"comment": "One way of making candidates: a cost set and a strategy."},
    )

    id: Mapped[int] = identity("Key.")
    cost_set_id: Mapped[int] = owner("The costs that are routed on.", "cost_set.id")
    strategy: Mapped[dict[str, Any]] = column("The strategy's name and settings.")


class StoredModel(Base):
    __tablename__ = "model"
    __table_args__ = (
        Index("model_one_active_idx", "is_active", unique=True, postgresql_where=text("is_active")),
        {"comment": "A way to rank routes: a trained model or a baseline."},
    )

    id: Mapped[int] = identity("Key.")
    name: Mapped[str] = column("What `--by` calls it. Of the models with one name, it means the newest.")
    kind: Mapped[str] = column("Which ranker reads the settings and weights.")
    is_active: Mapped[bool] = column("The one model that ranks by default.", default="false")
    candidate_set_id: Mapped[int] = owner("The candidates that it ranks.", "candidate_set.id")
    training_set_ids: Mapped[list[int]] = column("The candidate sets that it learned from.", default="'{}'")
    held_out_id: Mapped[int | None] = column(
        "For a model refitted on all trips, the one that saw no test trip and earned its figures.",
        ForeignKey("model.id", ondelete="SET NULL"),
    )
    fingerprint: Mapped[str | None] = column("Digest of its trips and settings.")
    trip_ids: Mapped[list[int]] = column(
        "The trips that it saw, in fitting or in choosing.", ARRAY(BigInteger), default="'{}'"
    )
    settings: Mapped[dict[str, Any]] = column("How it was trained.", default="'{}'")
    figures: Mapped[dict[str, Any]] = column("How it did on held-out trips.", default="'{}'")
    weights: Mapped[bytes | None] = column("Its parameters, as safetensors.")
    created_at: Mapped[datetime] = column("When it was stored.", default="now()")
    inputs_version: Mapped[int] = column(
        "Which features its weights read; counted for each kind.", default="1"
    )
    revision: Mapped[int] = column(
        "Raised when its map or its trips change, so that servers load it again.", default="0"
    )
    is_pinned: Mapped[bool] = column("It was made active by hand, so no update replaces it.", default="false")
    replaced_id: Mapped[int | None] = column(
        "The model that was active before it, to which a rollback returns.",
        ForeignKey("model.id", ondelete="SET NULL"),
    )
    verdict: Mapped[str | None] = column("Why it did or did not take over; null until that is decided.")
    saw_undone_fixes: Mapped[bool] = column(
        "One of its trips has since lost the fixes of a load that was undone.", default="false"
    )


class TripScore(Base):
    __tablename__ = "trip_score"
    __table_args__ = (
        {"comment": "How the active model did on a new trip, before anything learned from it."},
    )

    trip_id: Mapped[int] = owner("The trip.", "trip.id", primary_key=True)
    model_id: Mapped[int] = column("The model, which may since have been pruned.")
    ranker: Mapped[str] = column("Its name.")
    similarity: Mapped[float] = column("Of its first route and the driven one, 0 to 1.")
    time_error: Mapped[float | None] = column(
        "Of its time for the matched path, as a share of the time taken."
    )
    is_time_covered: Mapped[bool | None] = column(
        "Whether the time taken lay between its 10th and 90th percentile."
    )
