"""Alembic's entry point. It sees and changes only the schema `pathrank`."""

from alembic import context
from geoalchemy2 import alembic_helpers

from pathrank.db import code, database_url
from pathrank.db.migrate import migration_connection
from pathrank.db.schema import SCHEMA_REVISION, keep_local_clock
from pathrank.db.tables import Base
from pathrank.errors import PathRankError


def is_ours(name: str | None, kind: str, parents: dict[str, str | None]) -> bool:
    return name == "pathrank" if kind == "schema" else name != "alembic_version"


def migrate(url: str) -> None:
    steps = []
    with migration_connection(url) as connection:
        # The models name their schema, so reflection must not take it for the nameless default.
        connection.dialect.default_schema_name = "pg_catalog"
        context.configure(
            connection=connection,
            target_metadata=Base.metadata,
            version_table_schema="pathrank",
            include_schemas=True,
            include_name=is_ours,
            render_item=alembic_helpers.render_item,
            on_version_apply=lambda step, heads, **_: steps.append((step.is_upgrade, set(heads))),
        )
        context.run_migrations()
        is_upgrade, heads = steps[-1] if steps else (False, set())
        if is_upgrade and heads == {SCHEMA_REVISION}:
            code.install(connection.connection.driver_connection)
            keep_local_clock(connection.connection.driver_connection)
        elif heads and not is_upgrade:
            raise PathRankError("Nothing was changed. To go back to an earlier release, restore a backup.")


if context.is_offline_mode():
    raise SystemExit("Migrations look up where PostGIS lives, so they need a connection: leave out --sql.")
if url := context.config.attributes.get("url"):
    migrate(url)
else:
    try:
        migrate(database_url())
    except PathRankError as error:
        raise SystemExit(str(error)) from error
