"""What a fleet's dirty data needs. The folder of the same name has the SQL, a file for each topic."""

from psycopg.errors import DependentObjectsStillExist

from pathrank.db import code, revising
from pathrank.errors import PathRankError

revision = "0003"
down_revision = "0002"


REMOVED_FUNCTIONS = (
    "_is_far _bounds_of _bands_of _turns_in_box _is_worth_sharing _turns_at _turns_near _main_turns _turns_of "
    "_turns_round_closures _cheapest_alone _shared_lengths _path_sums _closed_roads _active_routing"
)


def upgrade() -> None:
    code.set_aside(revising.connection(), REMOVED_FUNCTIONS.split())
    try:
        revising.run_folder(__file__)
    except DependentObjectsStillExist as error:
        raise PathRankError(str(error.diag.message_primary)) from error


def downgrade() -> None:
    """Only ever on the way to the base, and the revision before this one drops every table."""
