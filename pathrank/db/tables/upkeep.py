"""What the daily job leaves for monitors."""

from datetime import datetime

from sqlalchemy import CheckConstraint
from sqlalchemy.orm import Mapped

from pathrank.db.tables.base import Base, column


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
