"""Today's tables as SQL text, which a migrated database must equal."""

from typing import Any

import sqlalchemy
from sqlalchemy.schema import CreateIndex

from pathrank.db.tables import Base


def tables() -> str:
    statements: list[Any] = []
    engine = sqlalchemy.create_mock_engine("postgresql://", lambda ddl, *_, **__: statements.append(ddl))
    Base.metadata.create_all(engine, checkfirst=False)
    dialect = type(engine.dialect)(paramstyle="named")  # type: ignore[call-arg]
    texts = [(isinstance(ddl, CreateIndex), str(ddl.compile(dialect=dialect)).strip()) for ddl in statements]
    # SQLAlchemy keeps indexes in a set; sorting makes the text repeatable.
    ordered = [text for is_index, text in texts if not is_index] + sorted(
        t for is_index, t in texts if is_index
    )
    return "".join(f"{text};\n".replace(" \n", "\n") for text in ordered)
