"""What the daily job leaves for monitors."""

from datetime import date, datetime

from sqlalchemy import BigInteger, CheckConstraint
from sqlalchemy.orm import Mapped

from pathrank.db.tables.base import Base, column

AS_IN_VIEW = "As in quality_by_day."


class LastUpdate(Base):
    __tablename__ = "last_update"
    __table_args__ = (
        CheckConstraint("id = 1", name="one_row"),
        {"comment": "How the last update went. It has at most one row."},
    )

    id: Mapped[int] = column("Always 1.", primary_key=True, autoincrement=False, default="1")
    started_at: Mapped[datetime] = column("When it began.")
    finished_at: Mapped[datetime | None] = column("Null while it runs, and if it was killed.")
    error: Mapped[str | None] = column("Why it failed, if it did.")
    backend_pid: Mapped[int] = column("Its session, by which a running update is told from a killed one.")


class DayQuality(Base):
    __tablename__ = "day_quality"
    __table_args__ = (
        {
            "comment": "The rows of quality_by_day, as an update left them. Any change of their trips empties it."
        },
    )

    day: Mapped[date] = column(AS_IN_VIEW, primary_key=True)
    trips: Mapped[int] = column(AS_IN_VIEW, BigInteger)
    matched_share: Mapped[float] = column(AS_IN_VIEW)
    scored_trips: Mapped[int] = column(AS_IN_VIEW, BigInteger)
    agreement: Mapped[float | None] = column(AS_IN_VIEW)
    timed_trips: Mapped[int] = column(AS_IN_VIEW, BigInteger)
    time_error: Mapped[float | None] = column(AS_IN_VIEW)
    model_id: Mapped[int | None] = column(AS_IN_VIEW)
    ranker: Mapped[str | None] = column(AS_IN_VIEW)
    time_covered: Mapped[float | None] = column(AS_IN_VIEW)
