"""What is worked out for analysts."""

from sqlalchemy.orm import Mapped

from pathrank.db.tables.base import Base, column, owner


class LegComparison(Base):
    __tablename__ = "leg_comparison"
    __table_args__ = (
        {"comment": "A trip between two of its stops, beside the route that the fleet would take."},
    )

    trip_id: Mapped[int] = owner("The trip.", "trip.id", primary_key=True)
    leg: Mapped[int] = column("Position in the trip, from 1.", primary_key=True)
    length_m: Mapped[float] = column("Length driven.")
    travel_time_s: Mapped[float] = column("The usual time of what was driven, so that a jam is no detour.")
    fuel_ml: Mapped[float] = column("Its estimated fuel.")
    expected_length_m: Mapped[float | None] = column("Of the fleet's route; null where none joins the ends.")
    expected_time_s: Mapped[float | None] = column("Of the fleet's route.")
    expected_fuel_ml: Mapped[float | None] = column("Of the fleet's route.")


class ChoiceCoefficient(Base):
    __tablename__ = "choice_coefficient"
    __table_args__ = ({"comment": "A coefficient of the path-size logit that `pathrank preferences` fits."},)

    term: Mapped[str] = column("The column of `export choices` that it multiplies.", primary_key=True)
    coefficient: Mapped[float] = column("By maximum likelihood.")
    standard_error: Mapped[float] = column("From the likelihood's curvature.")
    time_covariance: Mapped[float] = column("With the coefficient of travel_time_s.")
    choices: Mapped[int] = column("How many choices it was fitted to.")


class EdgeUse(Base):
    __tablename__ = "edge_use"
    __table_args__ = (
        {"comment": "How often a sample of routes, and the fastest ones between their ends, use an edge."},
    )

    edge_id: Mapped[int] = owner("The edge.", "edge.id", primary_key=True)
    driven_count: Mapped[int] = column("Routes that drove it.")
    fastest_count: Mapped[int] = column("Fastest routes that lead over it.")
