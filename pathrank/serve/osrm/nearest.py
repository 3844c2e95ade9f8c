"""OSRM's nearest service."""

from typing import Annotated

import fastapi
from pydantic import Field

from pathrank.db import query
from pathrank.limits import MOST_NEAREST
from pathrank.score.fresh import conditions
from pathrank.serve.osrm.placing import no_segment
from pathrank.serve.osrm.replies import waypoint
from pathrank.serve.osrm.requests import Options, OsrmError, conditions_of, read_points, snap_rules
from pathrank.serve.routes import Json
from pathrank.serve.service import Served


class NearestOptions(Options):
    number: int = Field(1, ge=1)


def osrm_nearest(
    service: Served, profile: str, coordinates: str, options: Annotated[NearestOptions, fastapi.Query()]
) -> Json:
    """The nearest place on each of the nearest open links. `nodes` are the link's junctions."""
    (point,) = read_points(coordinates, 1, 1)
    if options.number > MOST_NEAREST:
        raise OsrmError("TooBig", f"The limit is {MOST_NEAREST} results.")
    with service.connection() as conn:
        (rule,) = snap_rules(conn, options, 1)
        params: Json = {"lon": point[0], "lat": point[1], "number": options.number}
        params |= {"question": conditions(*conditions_of(conn, options)), **rule._asdict()}
        is_pole = abs(point[1]) == 90  # where no distance east or west can be measured
        rows = [] if is_pole else conn.execute(query("matrix.nearest"), params).fetchall()
    if not rows:
        raise no_segment(0)
    found = [waypoint(point, lon, lat, name) | {"nodes": nodes} for lon, lat, name, *nodes in rows]
    return {"code": "Ok"} if options.skip_waypoints else {"code": "Ok", "waypoints": found}
