"""The first schema: tables, functions and views."""

from pathlib import Path

from alembic import op

revision = "0001"
down_revision = None


def _run(direction: str) -> None:
    text = Path(__file__).with_suffix(f".{direction}.sql").read_text(encoding="utf-8")
    op.get_bind().connection.cursor().execute(text)


def upgrade() -> None:
    _run("up")


def downgrade() -> None:
    _run("down")
