"""What all models share: the schema, names for constraints, and short ways to declare a column."""

from datetime import datetime
from typing import Any

from geoalchemy2 import Geometry
from sqlalchemy import (
    ARRAY,
    REAL,
    BigInteger,
    DateTime,
    Double,
    ForeignKey,
    Identity,
    Integer,
    MetaData,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import DeclarativeBase, MappedColumn, mapped_column


class Base(DeclarativeBase):
    metadata = MetaData(
        schema="pathrank",
        naming_convention={
            "pk": "%(table_name)s_pkey",
            "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
            "uq": "%(table_name)s_%(column_0_N_name)s_key",
            "ix": "%(table_name)s_%(column_0_N_name)s_idx",
            "ck": "%(table_name)s_%(constraint_name)s_check",
        },
    )
    type_annotation_map = {  # noqa: RUF012 (SQLAlchemy reads it from the class)
        str: Text,
        float: Double,
        datetime: DateTime(timezone=True),
        list[int]: ARRAY(Integer),
        list[float]: ARRAY(REAL),
        list[str]: ARRAY(Text),
        dict[str, Any]: JSONB,
    }


def column(comment: str, *arguments: Any, default: str | None = None, **options: Any) -> MappedColumn[Any]:
    """A column with its comment; `default` is SQL."""
    server_default = None if default is None else text(default)
    return mapped_column(*arguments, comment=comment, server_default=server_default, **options)


def identity(comment: str, *, big: bool = False) -> MappedColumn[Any]:
    return mapped_column(BigInteger if big else Integer, Identity(), primary_key=True, comment=comment)


def owner(comment: str, target: str, **options: Any) -> MappedColumn[Any]:
    """A reference to the row that this one is deleted with."""
    return mapped_column(ForeignKey(target, ondelete="CASCADE"), comment=comment, **options)


def geometry(comment: str, kind: str, *, nullable: bool = False) -> MappedColumn[Any]:
    """A geometry in EPSG:4326. Its table declares a spatial index where it needs one."""
    return mapped_column(
        Geometry(kind, srid=4326, spatial_index=False, nullable=nullable), comment=comment, nullable=nullable
    )
