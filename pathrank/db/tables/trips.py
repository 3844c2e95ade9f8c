"""Trips, as ingest leaves them."""

from datetime import datetime
from typing import Any
from uuid import UUID

from geoalchemy2 import WKBElement
from sqlalchemy import BigInteger, CheckConstraint, Index, text
from sqlalchemy.orm import Mapped

from pathrank.db.tables.base import Base, column, geometry, identity, owner


class TripSource(Base):
    __tablename__ = "trip_source"
    __table_args__ = ({"comment": "A file or table that trips were loaded from."},)

    id: Mapped[int] = identity("Key.")
    name: Mapped[str] = column("The file's path, or the table's name; '' if it may name a forgotten driver.")
    digest: Mapped[str | None] = column(
        "SHA-256 of the file, by which a second load is recognised.", index=True
    )
    options: Mapped[str] = column("The options that it was read with.", default="''")
    reading: Mapped[str] = column("Its form, and the meaning given to its columns.", default="''")
    row_count: Mapped[int] = column(
        "Rows read, not counting empty ones and headers.", BigInteger, default="0"
    )
    loaded_at: Mapped[datetime] = column("When it was loaded.", default="now()")
    load_id: Mapped[int] = column("The load, which is the one command that read it and others.", index=True)
    column_names: Mapped[list[str] | None] = column("By which a later source gets the same options.")
    is_read_whole: Mapped[bool] = column("If not, it is read again when it is next given.", default="true")
    bookmark: Mapped[dict[str, Any] | None] = column("Of a table: which of its rows were there by then.")
    problem: Mapped[str | None] = column("Why it could not be read; nothing of it is stored.")
    is_set_aside: Mapped[bool] = column(
        "It has a problem, and has not changed or gone since.", default="false"
    )
    undone_at: Mapped[datetime | None] = column("When its load was undone.")


class SourceCount(Base):
    __tablename__ = "source_count"
    __table_args__ = ({"comment": "What became of a source's rows and fixes when it was loaded."},)

    source_id: Mapped[int] = owner("The source.", "trip_source.id", primary_key=True)
    outcome: Mapped[str] = column("'stored', or why they were left out.", primary_key=True)
    row_count: Mapped[int] = column("Rows; over a source they add up to its row_count.", BigInteger)
    fix_count: Mapped[int] = column("Fixes; equal to row_count where a row is a fix.", BigInteger)


class Forgotten(Base):
    __tablename__ = "forgotten"
    __table_args__ = ({"comment": "A driver or period that was forgotten, so that no file brings it back."},)

    id: Mapped[int] = identity("Key.")
    driver_digest: Mapped[bytes | None] = column("SHA-256 of the driver's id; null for all drivers.")
    since: Mapped[datetime | None] = column("The start of the period; null for no start.")
    before: Mapped[datetime | None] = column("The end of the period; null for no end.")
    forgotten_at: Mapped[datetime] = column("When; trips that begin later are loaded again.", default="now()")


class StoredTrip(Base):
    __tablename__ = "trip"
    __table_args__ = (
        CheckConstraint("status IN ('new', 'usable', 'unused')", name="status"),
        CheckConstraint("split IN ('training', 'validation', 'test')", name="split"),
        Index("trip_new_idx", "id", postgresql_where=text("status = 'new'")),
        Index("trip_state_idx", "status", "is_surplus", "split", "reason"),  # counts then read no fixes
        Index("trip_end_idx", text("coalesce(arrive_at, depart_at)")),
        Index("trip_driver_time_idx", text("coalesce(driver_id, '')"), "arrive_at", "depart_at"),
        {"comment": "One journey of one vehicle: GPS fixes, or a path that was already matched."},
    )

    id: Mapped[int] = identity("PathRank's id.", big=True)
    name: Mapped[str] = column("Your id of the trip, or one made from its driver and time.", index=True)
    driver_id: Mapped[str | None] = column("Your id of the driver or vehicle.")
    depart_at: Mapped[datetime | None] = column("When it began.")
    status: Mapped[str] = column(
        "'new' until matched, then 'usable' for learning or 'unused'.", default="'new'"
    )
    reason: Mapped[str | None] = column("Why it is unused.")
    split: Mapped[str | None] = column(
        "'training', 'validation' or 'test'; set by whole days, on usable trips that are no surplus."
    )
    road_ids: Mapped[list[str] | None] = column("The roads driven, where the trip came already matched.")
    fixes: Mapped[WKBElement | None] = geometry(
        "The fixes in time order; M is seconds since the first.", "MULTIPOINTM", nullable=True
    )
    arrive_at: Mapped[datetime | None] = column("When it ended, as far as is known.")
    source_id: Mapped[int | None] = owner("Where it was loaded from.", "trip_source.id", index=True)
    digest: Mapped[UUID | None] = column("Fingerprint, by which a second copy is recognised.", index=True)
    has_own_name: Mapped[bool] = column("Whether the name is yours.", default="true")
    may_start_earlier: Mapped[bool] = column("Whether another file could hold its start.", default="false")
    may_end_later: Mapped[bool] = column("Whether another file could hold its end.", default="false")
    fix_source_ids: Mapped[list[int] | None] = column("The source of each fix, if they are of several.")
    is_surplus: Mapped[bool] = column(
        "Its vehicle, route or day has its share of trips without it, so nothing learns from it.",
        default="false",
    )
    loaded_road_ids: Mapped[list[str] | None] = column(
        "road_ids as loaded, once a newer map has changed them."
    )
    earlier_line: Mapped[WKBElement | None] = geometry(
        "Its match on an earlier map, while today's differs. A trip that came matched follows this line.",
        "MULTILINESTRING",
        nullable=True,
    )
