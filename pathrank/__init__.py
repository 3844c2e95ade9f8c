"""Learn from a fleet's GPS history which routes drivers take, and rank the alternatives in PostGIS.

with pathrank.connect() as conn:
    print(pathrank.run(conn, "roads.osm.pbf", "trips.csv"))
    answers = pathrank.rank_queries(conn, [pathrank.Query("to work", -8.62, 41.15, -8.60, 41.14)])
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathrank.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # On first use, so that the command line starts without torch. A submodule's name is left to `import`.
    if (name.startswith("_") and name != "__all__") or find_spec(f"pathrank.{name}"):
        raise AttributeError(f"module 'pathrank' has no attribute {name!r}")
    return getattr(import_module("pathrank.api"), name)
