"""What a fleet's dirty data needs. The folder of the same name has the SQL, a file for each topic."""

from pathrank.db import revising

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    revising.run_folder(__file__)


def downgrade() -> None:
    """Only ever on the way to the base, and the revision before this one drops every table."""
